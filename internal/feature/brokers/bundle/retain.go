package bundle

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/offer"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/record"
	"github.com/slipway-project/slipway/internal/kube/backoff"
)

// An instance must stay removable after its bundle's tag, stream or project is gone. So each has an
// image stream in the broker's namespace, whose one tag keeps the bundle's image from being pruned.
const retainedTag = "latest"

func (b *Broker) streamOf(inst *record.Instance) *imagev1.ImageStream {
	return &imagev1.ImageStream{ObjectMeta: metav1.ObjectMeta{Namespace: b.Namespace, Name: record.Key(inst.ID)}}
}

// digestToRetain returns the digest of an instance's bundle if it is in someone else's stream, and otherwise "".
func (b *Broker) digestToRetain(inst *record.Instance) string {
	_, digest, _ := strings.Cut(inst.Bundle.Image, "@")
	if !imagestream.Integrated(inst.Bundle.Image) || inst.Bundle.Project == b.Namespace {
		return ""
	}
	return digest
}

// retain tags the image of an instance's bundle. The stream goes with the instance's record.
func (b *Broker) retain(ctx context.Context, inst *record.Instance) error {
	digest := b.digestToRetain(inst)
	if digest == "" {
		return nil
	}

	repository, stream := inst.Bundle.Repository, b.streamOf(inst)
	from := corev1.ObjectReference{Kind: imagestream.KindImage, Namespace: path.Dir(repository), Name: path.Base(repository) + "@" + digest}
	_, err := controllerutil.CreateOrUpdate(ctx, b.Client, stream, func() error {
		stream.OwnerReferences = []metav1.OwnerReference{inst.AsOwner()}
		if tag := imagestream.Spec(stream, retainedTag); tag == nil || tag.From == nil || *tag.From != from {
			imagestream.SetSpec(stream, imagev1.TagReference{Name: retainedTag, From: &from, ReferencePolicy: imagev1.TagReferencePolicy{Type: imagev1.LocalTagReferencePolicy}})
		}
		return nil
	})

	if backoff.Refused(err) { // The source has gone already.
		log.FromContext(ctx).Info("Cannot keep a bundle's image", "instance", inst.ID, "cause", err.Error())
		return nil
	}
	return err
}

// retainAll does that for the instances whose last action an earlier release ran.
func (b *Broker) retainAll(ctx context.Context) error {
	all, err := b.records.All(ctx)
	failures := []error{err}

	for _, inst := range all {
		if b.digestToRetain(inst) != "" && inst.Touched && !inst.Sandbox.Active() {
			failures = append(failures, b.retain(ctx, inst))
		}
	}
	return errors.Join(failures...)
}

// retained returns the bundle that an instance last ran, to be pulled from the instance's own stream if it is there.
func (b *Broker) retained(ctx context.Context, inst *record.Instance) (*offer.Bundle, error) {
	bundle, stream, digest := inst.Bundle, b.streamOf(inst), b.digestToRetain(inst)
	if digest == "" {
		return &bundle, nil
	}

	if err := b.Client.Get(ctx, client.ObjectKeyFromObject(stream), stream); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("finding the image of a withdrawn bundle: %w", err)
	}
	if imagestream.Find(stream, digest) != nil {
		bundle.Image, bundle.Project = imagestream.Repository(stream)+"@"+digest, b.Namespace
	}
	return &bundle, nil
}
