package workloads

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/image/imageutil"
	"github.com/openshift/library-go/pkg/image/referencemutator"
	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
)

// resolveNames, set to "*" on a workload or its template, makes every stream of the project local for it.
const resolveNames = "alpha.image.policy.openshift.io/resolve-names"

// applyLocalNames replaces each new image of the form STREAM[:TAG][@DIGEST] by the stream's, if the stream is local.
func (r *Resolver) applyLocalNames(ctx context.Context, obj, old client.Object) error {
	everyStream := obj.GetAnnotations()[resolveNames] == "*"
	if template, ok := referencemutator.GetTemplateMetaObject(obj); ok && template.GetAnnotations()[resolveNames] == "*" {
		everyStream = true
	}
	_, isJob := obj.(*batchv1.Job)

	before := imagesOf(old)
	for container, image := range imagesOf(obj) {
		nameAndTag, id, _ := strings.Cut(*image, "@")
		name, tag, _ := imageutil.SplitImageStreamTag(nameAndTag)
		was := before[container]
		if !imagestream.ValidName(name) || was != nil && *was == *image {
			continue
		}

		stream := &imagev1.ImageStream{}
		if err := r.Client.Get(ctx, client.ObjectKey{Namespace: obj.GetNamespace(), Name: name}, stream); apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return fmt.Errorf("looking for image stream %s: %w", name, err)
		}

		switch {
		case !everyStream && !stream.Spec.LookupPolicy.Local:
		case isJob && was != nil && id == "" && cameFrom(stream, tag, *was): // A Job's image cannot change, and its manifest has not.
			*image = *was
		default:
			*image = localImage(stream, tag, id)
		}
	}
	return nil
}

// localImage names the integrated registry for what the stream does not have yet, so that a public image is never pulled in its place.
func localImage(stream *imagev1.ImageStream, tag, id string) string {
	if id != "" {
		return imagestream.Repository(stream) + "@" + id
	}

	image, _ := imageutil.ResolveLatestTaggedImage(stream, tag)
	return cmp.Or(image, imagestream.Repository(stream)+":"+tag)
}

// cameFrom reports whether a tag's local name has ever stood for image.
func cameFrom(stream *imagev1.ImageStream, tag, image string) bool {
	history := cmp.Or(imagestream.History(stream, tag), &imagev1.NamedTagEventList{})
	return image == imagestream.Repository(stream)+":"+tag ||
		slices.ContainsFunc(history.Items, func(event imagev1.TagEvent) bool { return imagestream.PullSpec(stream, tag, event) == image })
}
