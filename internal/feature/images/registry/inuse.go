package registry

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"

	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/apiserver/records"
)

const (
	pageSize = 250
	// helmRelease is the type of the Secrets in which Helm keeps what it can roll back to.
	helmRelease = "helm.sh/release.v1"
	// maxRelease bounds what is unpacked of one.
	maxRelease = 32 << 20
)

var anyDigest = regexp.MustCompile(`sha256:[0-9a-f]{64}`)

// users are the kinds that run images, build on them, or can be rolled back to.
var users = map[schema.GroupVersion][]string{
	{Version: "v1"}:                             {"Pod", "ReplicationController"},
	{Group: "apps", Version: "v1"}:              {"Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "ControllerRevision"},
	{Group: "batch", Version: "v1"}:             {"Job", "CronJob"},
	{Group: "apps.openshift.io", Version: "v1"}: {"DeploymentConfig"},
	{Group: buildGroup, Version: "v1"}:          {"BuildConfig", "Build"},
}

const buildGroup = "build.openshift.io"

// each visits every object of a kind, a page at a time. One that cannot be read may use any image, so it is an error.
func each[T client.Object](ctx context.Context, c client.Reader, empty client.ObjectList, visit func(T) error, options ...client.ListOption) error {
	for next := ""; ; {
		page, _ := empty.DeepCopyObject().(client.ObjectList)
		if err := c.List(ctx, page, append(slices.Clip(options), client.Limit(pageSize), client.Continue(next))...); err != nil {
			return err
		}

		err := meta.EachListItem(page, func(item runtime.Object) error {
			obj, _ := item.(T)
			if _, isImage := item.(*imagev1.Image); !isImage && records.Unreadable(obj) {
				return fmt.Errorf("%s is unreadable, so the images that it uses are unknown; delete it first", client.ObjectKeyFromObject(obj))
			}
			return visit(obj)
		})
		next = page.GetContinue()
		if err != nil || next == "" {
			return err
		}
	}
}

// markUsers keeps every digest that a workload, a build or a Helm release mentions, in any field.
func (p *pruning) markUsers(ctx context.Context) error {
	for version, kinds := range users {
		for _, kind := range kinds {
			list := &unstructured.UnstructuredList{}
			list.SetGroupVersionKind(version.WithKind(kind + "List"))

			err := each(ctx, p.Client, list, p.markObject)
			if err != nil && (version.Group != buildGroup || !meta.IsNoMatchError(err)) {
				return err
			}
		}
	}
	return each(ctx, p.Client, &corev1.SecretList{}, p.markRelease, client.MatchingFields{"type": helmRelease})
}

func (p *pruning) markObject(obj *unstructured.Unstructured) error {
	// A build can be run again from its inputs. Its output is its tag's to keep.
	if obj.GetKind() == "Build" {
		unstructured.RemoveNestedField(obj.Object, "status")
	}

	raw, err := json.Marshal(obj.Object)
	p.markText(raw)
	return err
}

// markRelease reads what it can of a release. Helm could not roll back to a damaged one either.
func (p *pruning) markRelease(secret *corev1.Secret) error {
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(secret.Data["release"])))
	if err == nil {
		release, _ := io.ReadAll(io.LimitReader(unzipped, maxRelease))
		p.markText(release)
	}
	return nil
}

func (p *pruning) markText(text []byte) {
	for _, id := range anyDigest.FindAll(text, -1) {
		p.used.Insert(string(id))
	}
}
