package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"

	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/console/form"
	"github.com/slipway-project/slipway/internal/console/topology"
	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/domain/newapp"
)

func (v *visit) addPage() error { return v.show("add", "Add an app", nil) }

// createAll makes all of the objects or, by deleting those that it has made, none.
func (v *visit) createAll(objects []client.Object) error {
	for i, obj := range objects {
		kind, name := obj.GetObjectKind().GroupVersionKind().Kind, obj.GetName()
		err := v.client.Create(v.ctx(), obj, client.FieldValidation(metav1.FieldValidationStrict))
		if err == nil {
			continue
		}

		var left []error
		for _, made := range slices.Backward(objects[:i]) {
			// This goes on although the visitor may have left.
			undo := v.client.Delete(context.WithoutCancel(v.ctx()), made, client.PropagationPolicy(metav1.DeletePropagationBackground))
			left = append(left, client.IgnoreNotFound(undo))
		}
		if undo := errors.Join(left...); undo != nil {
			return fmt.Errorf("%s %s was refused: %w; and what was made before it could not be removed: %w", kind, name, err, undo)
		}
		return fmt.Errorf("nothing was added, because %s %s was refused: %w", kind, name, err)
	}
	return nil
}

// appFields are what the forms for Git and for an image share.
func appFields(port, portHelp string) []*form.Field {
	return []*form.Field{
		{ID: "name", Title: "Name", Control: form.Text, Help: "If you leave it empty, the app is named after its source."},
		{ID: "port", Title: "Port", Control: form.Number, Value: port, Help: portHelp},
		{ID: "route", Title: "Give it a public address", Control: form.Checkbox, Value: "on"},
		{ID: "env", Title: "Environment", Control: form.Textarea, Help: "One NAME=value to a line. Everyone who may view the project can read these."},
	}
}

// readApp reads the appFields, and marks those that are wrong.
func (v *visit) readApp(f *form.Form, source string) newapp.App {
	app := newapp.App{Namespace: v.project, Name: cmp.Or(f.Get("name"), newapp.NameFor(source))}
	f.Check("name", newapp.ValidateName(app.Name))

	if text := f.Get("port"); text != "" {
		port, err := strconv.ParseUint(text, 10, 16)
		if err != nil || port == 0 {
			f.Check("port", errors.New("a port is a whole number from 1 to 65535"))
		}
		app.Port = int32(port)
	}

	var err error
	app.Env, err = parseEnv(f.Field("env").Value)
	f.Check("env", err)
	return app
}

func (v *visit) createApp(f *form.Form, app newapp.App) error {
	if app.Route = f.Get("route") != ""; app.Route && app.Port == 0 {
		f.Check("port", errors.New("a public address needs the port on which the app listens"))
	}
	if !f.OK() {
		return nil
	}
	if err := app.Validate(); err != nil {
		return badRequest("%v", err)
	}

	err := v.createAll(app.Objects())
	if apierrors.IsAlreadyExists(err) {
		f.Check("name", fmt.Errorf("choose another name: %w", err))
		return nil
	}
	if err != nil {
		return err
	}
	return v.goTo(v.base(), topology.Deployments.Path, app.Name)
}

// listWithShared reads the project's objects, and those that the project openshift offers to every other.
func (v *visit) listWithShared(own, shared client.ObjectList) error {
	if err := v.list(own); err != nil || v.project == imagestream.SharedProject {
		return err
	}
	if err := v.listIn(imagestream.SharedProject, shared); !apierrors.IsForbidden(err) {
		return err
	}
	return nil
}

func (v *visit) streams() ([]imagev1.ImageStream, error) {
	var own, shared imagev1.ImageStreamList
	err := v.listWithShared(&own, &shared)
	return append(own.Items, shared.Items...), err
}

func (v *visit) addFromGit() error {
	streams, err := v.streams()
	if err != nil {
		return err
	}
	secrets, err := v.secrets()
	if err != nil {
		return err
	}

	builder := &form.Field{
		ID: "builder", Title: "Build it with", Control: form.Select, Required: true, Value: "Dockerfile",
		Choices: []form.Choice{{Key: "Dockerfile", Label: "The repository's Dockerfile"}},
		Help:    "A builder image turns source code into an image, with no Dockerfile.",
	}
	builders := map[string]*corev1.ObjectReference{}
	for _, b := range newapp.Builders(streams) {
		key := b.From.Namespace + "/" + b.From.Name
		builders[key], builder.Choices = &b.From, append(builder.Choices, form.Choice{Key: key, Label: b.Title})
	}
	login := &form.Field{ID: "secret", Title: "Clone with the Secret", Control: form.Select, Help: "For a private repository: username and password, or ssh-privatekey."}
	for _, s := range secrets {
		login.Choices = append(login.Choices, form.Choices(s.Name)...)
	}

	f := form.Of(slices.Concat([]*form.Field{
		{ID: "url", Title: "Repository", Control: form.Text, Required: true, Help: "The address that you would give to git clone."},
		builder,
		{ID: "ref", Title: "Branch, tag or commit", Control: form.Text},
		{ID: "folder", Title: "Folder in the repository", Control: form.Text},
		login,
	}, appFields(strconv.Itoa(newapp.DefaultPort), "Where the app listens. Leave it empty for one that serves nothing."))...)

	p := formPage{Icon: "git", Intro: "Build a repository, and run the result. Each later build rolls out by itself.", Verb: "Build and run", Back: v.base(), Form: f}
	return v.serveForm("Add from Git", p, func() error {
		f.Check("url", newapp.ValidateGitURL(f.Get("url")))
		f.Check("folder", newapp.ValidateContextDir(f.Get("folder")))

		app := v.readApp(f, f.Get("url"))
		app.Builder = builders[f.Get("builder")]
		app.Git = &newapp.Git{URL: f.Get("url"), Ref: f.Get("ref"), ContextDir: f.Get("folder"), Secret: f.Get("secret"), WebhookSecret: rand.Text()}
		return v.createApp(f, app)
	})
}
