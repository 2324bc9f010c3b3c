package install

import (
	"slices"
	"strings"
)

// Stage orders objects. Those of one stage do not depend on each other.
type Stage int

// The stages, in order.
const (
	// Definitions are namespaces and CRDs.
	Definitions Stage = iota
	// Roles come before their bindings.
	Roles
	// Support is every other kind of Kubernetes' own that the platform needs in order to start.
	Support
	// Registration points kube-apiserver at the platform, and runs it if that is done in pods.
	Registration
	// Content is objects of the platform's own APIs, which may need it to be answering.
	Content
)

// StageOf returns the stage at which obj is applied.
func StageOf(obj Object) Stage {
	group, kind := obj.GroupVersionKind().Group, obj.GetKind()
	switch {
	case strings.HasSuffix(group, ".openshift.io") || group == "servicecatalog.k8s.io":
		return Content
	case kind == "Namespace" || kind == "CustomResourceDefinition":
		return Definitions
	case isRole(obj):
		return Roles
	case kind == "APIService" || kind == "Deployment" || strings.HasSuffix(kind, "WebhookConfiguration"):
		return Registration
	}
	return Support
}

// Only returns the objects of the given stages.
func Only(objects []Object, stages ...Stage) []Object {
	return slices.DeleteFunc(slices.Clone(objects), func(obj Object) bool { return !slices.Contains(stages, StageOf(obj)) })
}
