// Package project tells the namespaces that the platform looks after from the rest of a cluster's.
package project

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// Label marks a namespace whose pods are subject to security context constraints. Its value says what the namespace is.
	Label = "slipway.io/namespace"
	// Project is the value of Label on a project.
	Project = "project"
	// Sandbox is the value of Label on a namespace in which the platform runs one task.
	Sandbox = "sandbox"

	// LegacyLabel marks a project that is older than the constraints. Its value is the
	// Pod Security level within which the project's pods are admitted unchanged.
	LegacyLabel = "slipway.io/legacy-pod-security"

	// ServiceCAConfigMap holds the service CA in every such namespace, under ServiceCAKey.
	ServiceCAConfigMap, ServiceCAKey = "openshift-service-ca.crt", "service-ca.crt"
)

// Is reports whether a namespace is a project.
func Is(namespace metav1.Object) bool { return namespace.GetLabels()[Label] == Project }

// Reserved reports whether a name is kept for the cluster's own namespaces.
func Reserved(name string) bool {
	prefix, _, cut := strings.Cut(name, "-")
	return prefix == "openshift" || cut && (prefix == "kube" || prefix == "slipway")
}
