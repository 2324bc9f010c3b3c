package console

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/console/form"
	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/domain/newapp"
)

// The sources of an image, apart from the tags of streams.
const (
	fromRegistry = "registry"
	fromNode     = "node"
)

func (v *visit) addFromImage() error {
	streams, err := v.streams()
	if err != nil {
		return err
	}

	source := &form.Field{ID: "source", Title: "Where the image is", Control: form.Select, Required: true, Value: fromRegistry, Choices: []form.Choice{
		{Key: fromRegistry, Label: "In a registry"}, {Key: fromNode, Label: "On the node, as after slipway image load"},
	}}
	for _, stream := range streams {
		for _, tag := range stream.Status.Tags {
			if name := stream.Namespace + "/" + stream.Name + ":" + tag.Tag; len(tag.Items) > 0 {
				source.Choices = append(source.Choices, form.Choice{Key: name, Label: "In the image stream tag " + name})
			}
		}
	}
	imageField := func(id, when, help string) *form.Field {
		return &form.Field{ID: id, Title: "Image", Control: form.Text, Required: true, Help: help, When: &form.Condition{Field: source.ID, Value: when}}
	}
	f := form.Of(slices.Concat([]*form.Field{
		source,
		imageField("image", fromRegistry, "Its full name, as in REGISTRY/TEAM/NAME:TAG. An image stream keeps track of it."),
		imageField("loaded", fromNode, "The name under which it was loaded, with a tag other than latest."),
	}, appFields("", "If you leave it empty, the port that the image exposes is used."))...)

	p := formPage{Icon: "app", Intro: "Run an image that exists already.", Verb: "Run", Back: v.base(), Form: f}
	return v.serveForm("Add from an image", p, func() error {
		var app newapp.App
		var image *imagev1.Image
		switch source.Value {
		case fromRegistry:
			app = v.readApp(f, f.Get("image"))
			app.Image = f.Get("image")
			image, err = v.inspect(app.Image)
			f.Check("image", err)
		case fromNode:
			app = v.readApp(f, f.Get("loaded"))
			app.Image, app.Untracked = f.Get("loaded"), true
			f.Check("loaded", newapp.ValidateImage(app.Image))
		default:
			namespace, name, _ := strings.Cut(source.Value, "/")
			app = v.readApp(f, name)
			app.Tag = &corev1.ObjectReference{Kind: imagestream.KindTag, Namespace: namespace, Name: name}
			tag := &imagev1.ImageStreamTag{}
			f.Check("source", v.client.Get(v.ctx(), client.ObjectKey{Namespace: namespace, Name: name}, tag))
			image = &tag.Image
		}

		if image != nil {
			app.Port = cmp.Or(app.Port, newapp.PortOf(image))
		}
		return v.createApp(f, app)
	})
}

// inspect has the platform look an image up, without storing anything.
func (v *visit) inspect(name string) (*imagev1.Image, error) {
	if err := newapp.ValidateImage(name); err != nil {
		return nil, err
	}
	request := &imagev1.ImageStreamImport{ObjectMeta: metav1.ObjectMeta{Namespace: v.project, Name: "newapp"}}
	request.Spec.Images = []imagev1.ImageImportSpec{{From: corev1.ObjectReference{Kind: imagestream.KindDockerImage, Name: name}}}
	if err := v.client.Create(v.ctx(), request); err != nil {
		return nil, err
	}

	if len(request.Status.Images) == 0 {
		return nil, errors.New("the image cannot be read")
	}
	found := request.Status.Images[0]
	if found.Image == nil {
		return nil, fmt.Errorf("the image cannot be read: %s", found.Status.Message)
	}
	return found.Image, nil
}
