// Package install turns the platform's manifests into objects on a cluster.
package install

import (
	"embed"
	"fmt"
	"io/fs"
	"path"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-project/slipway/internal/kube/apply"
)

const (
	// Namespace holds the platform's own objects.
	Namespace = "slipway-system"
	// Name is the name of the platform's Service, and in a pod also of its Deployment and service account.
	Name = "slipway"
	// ServiceHost is the name by which kube-apiserver checks the platform's certificate.
	ServiceHost = Name + "." + Namespace + ".svc"
	// User is the platform's identity outside a pod.
	User = "system:slipway:platform"

	// CreateOnly, set to "true" on a manifest, leaves the object to its users once it exists.
	CreateOnly = "release.openshift.io/create-only"
	// OnlyAnnotation limits a manifest to a platform that runs in "pods", or "outside" the cluster.
	OnlyAnnotation = "slipway.internal/only"
	// HeldAnnotation, set to "true" on a live object, keeps its manifest from being applied to it.
	HeldAnnotation = "slipway.internal/held"

	installedLabel = "slipway.internal/installed"
)

//go:embed manifests
var coreManifests embed.FS

// Object is one manifest.
type Object = *unstructured.Unstructured

// Read returns the objects of every .yaml file in fsys.
func Read(fsys fs.FS) ([]Object, error) {
	var objects []Object
	err := fs.WalkDir(fsys, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".yaml" {
			return err
		}
		file, err := fsys.Open(name)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		found, err := apply.Decode(file)
		if err != nil {
			return fmt.Errorf("reading manifest %s: %w", name, err)
		}
		objects = append(objects, found...)
		return nil
	})
	return objects, err
}

// manifests converts typed objects, which must carry their apiVersion and kind.
func manifests(typed ...any) ([]Object, error) {
	objects := make([]Object, len(typed))
	for i, t := range typed {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(t)
		if err != nil {
			return nil, fmt.Errorf("converting %T: %w", t, err)
		}
		delete(fields, "status")
		objects[i] = &unstructured.Unstructured{Object: fields}
	}
	return objects, nil
}
