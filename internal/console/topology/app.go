// Package topology works out, from the objects of a project, its apps, their states, and what is connected to
// each. It does no I/O.
package topology

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/domain/imagestream"
)

// An App is a workload that no other workload controls.
type App struct {
	client.Object
	Kind *Kind
	// Template and Replicas point into Object, so a change to them changes it. Replicas is nil unless it scales.
	Template *corev1.PodTemplateSpec
	Replicas *int32

	State   State
	Notices []Notice
	// Detail is the strategy or the schedule.
	Detail            string
	Revision          int64
	Wanted, Available int32

	// Revisions, which are a cron job's runs, and Pods have the newest first.
	Revisions []Revision
	Pods      []Pod

	Services []Service
	Builds   []BuildConfig
	// Bindings are those whose Secrets its pods read, or will once they are there.
	Bindings []*sc.ServiceBinding
	// ServerOf is the ordered service whose broker made the workload, if any.
	ServerOf *sc.ServiceInstance
}

// A Notice tells of something that keeps changes from rolling out.
type Notice struct {
	Text string
	// Remedy is the action of the app's page that ends it, if there is one, and Button is its label.
	Remedy, Button string
}

// A Revision is an object through which an app controls its pods.
type Revision struct {
	metav1.ObjectMeta
	Number              int64
	State               State
	Template            *corev1.PodTemplateSpec
	Replicas, Available int32
	// Restorable is true if the app can be rolled back to it.
	Restorable bool
}

// ID is the app's path within its project.
func (a *App) ID() string { return a.Kind.Path + "/" + a.GetName() }

// Image is that of the first container.
func (a *App) Image() string {
	if len(a.Template.Spec.Containers) == 0 {
		return ""
	}
	return strings.TrimSpace(a.Template.Spec.Containers[0].Image)
}

// lacksImage reports whether a trigger has yet to fill in an image.
func lacksImage(template *corev1.PodTemplateSpec) bool {
	return slices.ContainsFunc(template.Spec.Containers, func(c corev1.Container) bool { return imagestream.IsBlank(c.Image) })
}

// explain lets the app's builds and pods say what its own status does not: a controller reports a pod that
// cannot run only after minutes, or never.
func (a *App) explain() {
	if a.GetDeletionTimestamp() != nil {
		a.State = Busy("Deleting", "")
		return
	}
	if lacksImage(a.Template) {
		a.State = a.awaitingImage()
		return
	}
	if a.State.Tone == "idle" {
		return
	}

	for _, pod := range a.Pods {
		switch {
		case !pod.State.IsBad():
		case pod.Status.Phase != corev1.PodFailed:
			a.State = pod.State
			return
		case a.Kind == Jobs && a.State.IsBad():
			a.State.Message = strings.TrimSpace(a.State.Message + "\n" + pod.State.Message)
			return
		}
	}
}

func (a *App) awaitingImage() State {
	for _, config := range a.Builds {
		switch state := config.State(); {
		case state.IsBad():
			return Bad("Build failed", state.Message)
		case state.IsBusy():
			return Busy("Building", state.Message)
		}
	}

	var tags []string
	for _, t := range triggersOf(a.Object) {
		tags = append(tags, t.tag)
	}
	return Idle("No image yet", "It starts once there is an image in "+strings.Join(tags, " and ")+".")
}
