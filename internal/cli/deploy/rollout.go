package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	imagev1 "github.com/openshift/api/image/v1"
	routev1 "github.com/openshift/api/route/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/cli/await"
	"github.com/slipway-project/slipway/internal/domain/newapp"
	"github.com/slipway-project/slipway/internal/domain/route"
)

// rollOut returns the app's URL once the image of that digest answers there.
func (o *options) rollOut(ctx context.Context, app newapp.App, digest string) (url string, err error) {
	if app.Port, err = o.choosePort(ctx, digest); err != nil {
		return "", err
	}
	o.step("Rolling out, on port %d", app.Port)
	if err := o.apply(ctx, app, "Deployment", "Service", "Route"); err != nil {
		return "", err
	}

	var d appsv1.Deployment
	err = await.Until(ctx, func(ctx context.Context) (string, error) {
		d = appsv1.Deployment{}
		if err := o.client.Get(ctx, o.client.Key(o.name), &d); err != nil {
			return "", err
		}
		if !slices.ContainsFunc(d.Spec.Template.Spec.Containers, func(c corev1.Container) bool { return strings.HasSuffix(c.Image, digest) }) {
			return "the image trigger to give the Deployment the new image", nil
		}
		return await.Rollout(ctx, o.client, &d)
	})
	if err != nil {
		return "", err
	}

	if *d.Spec.Replicas == 0 {
		o.step("deployment/%s is scaled to 0, so nothing answers yet", o.name)
	} else if err := await.Until(ctx, o.endpoints); err != nil {
		return "", err
	}
	return o.url(ctx)
}

func (o *options) choosePort(ctx context.Context, digest string) (int32, error) {
	var earlier appsv1.Deployment
	if err := o.client.Get(ctx, o.client.Key(o.name), &earlier); client.IgnoreNotFound(err) != nil {
		return 0, err
	}
	var image imagev1.ImageStreamImage
	if err := o.client.Get(ctx, o.client.Key(o.name+"@"+digest), &image); err != nil {
		return 0, err
	}

	var kept int32
	for _, container := range earlier.Spec.Template.Spec.Containers {
		if container.Name == o.name && len(container.Ports) > 0 {
			kept = container.Ports[0].ContainerPort
		}
	}
	return cmp.Or(o.port, kept, newapp.PortOf(&image.Image), newapp.DefaultPort), nil
}

// endpoints waits until the Service leads to a ready pod, and no longer to one that the rollout replaced.
func (o *options) endpoints(ctx context.Context) (string, error) {
	var list discoveryv1.EndpointSliceList
	err := o.client.List(ctx, &list, client.InNamespace(o.client.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: o.name})
	if err != nil {
		return "", err
	}

	awaited := "the Service to lead to a pod"
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			if ready := endpoint.Conditions.Ready; ready == nil || !*ready || endpoint.TargetRef == nil {
				continue
			}

			var pod corev1.Pod
			err := o.client.Get(ctx, o.client.Key(endpoint.TargetRef.Name), &pod)
			if err != nil || pod.DeletionTimestamp != nil {
				return "the Service to let go of the old pods", client.IgnoreNotFound(err)
			}
			awaited = ""
		}
	}
	return awaited, nil
}

func (o *options) url(ctx context.Context) (string, error) {
	var exposed routev1.Route
	err := await.Until(ctx, func(ctx context.Context) (string, error) {
		if err := o.client.Get(ctx, o.client.Key(o.name), &exposed); err != nil {
			return "", err
		}

		if _, refusal := route.Refusal(&exposed); refusal != "" {
			return "", fmt.Errorf("the router refuses route/%s: %s", o.name, refusal)
		}
		if !route.Admitted(&exposed) {
			return "the router to admit the route", nil
		}
		return "", nil
	})
	if err != nil {
		return "", err
	}

	// Only the embedded cluster's router has ports of its own. Elsewhere this is not found, or does not name them.
	var public corev1.ConfigMap
	_ = o.client.Get(ctx, client.ObjectKey{Namespace: route.PublicNamespace, Name: route.PublicConfigMap}, &public)
	return route.URL(&exposed, route.Ports{HTTP: public.Data[route.HTTPPortKey], HTTPS: public.Data[route.HTTPSPortKey]}), nil
}
