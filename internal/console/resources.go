package console

import (
	"errors"
	"slices"
	"strconv"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/console/form"
)

// secrets lists the project's Secrets without their contents. A visitor who may not list them has none.
func (v *visit) secrets() ([]metav1.PartialObjectMetadata, error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	if err := v.list(list); err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	return list.Items, nil
}

func (v *visit) resourcesPage() error {
	var data struct {
		Services   corev1.ServiceList
		Routes     routev1.RouteList
		ConfigMaps corev1.ConfigMapList
		Claims     corev1.PersistentVolumeClaimList
		Secrets    []metav1.PartialObjectMetadata
	}
	err := v.list(&data.Services, &data.Routes, &data.ConfigMaps, &data.Claims)
	if err != nil {
		return err
	}
	if data.Secrets, err = v.secrets(); err != nil {
		return err
	}
	return v.show("resources", "Resources", &data)
}

// A recipe is the form for a new object of one kind. Its build marks the fields that are wrong.
type recipe struct {
	noun, icon, intro string
	fields            []*form.Field
	build             func(*form.Form) client.Object
}

func (v *visit) newResource() error {
	kind := v.r.PathValue("resource")
	r, err := v.recipeFor(kind)
	if err != nil {
		return err
	}
	if err := v.require(v.project, "create", kind); err != nil {
		return err
	}

	f := form.Of(slices.Insert(r.fields, 0, &form.Field{ID: "name", Title: "Name", Control: form.Text, Required: true})...)
	return v.serveForm("New "+r.noun, formPage{Icon: r.icon, Intro: r.intro, Verb: "Create", Back: v.base() + "/resources", Form: f}, func() error {
		obj := r.build(f)
		if !f.OK() {
			return nil
		}

		obj.SetNamespace(v.project)
		obj.SetName(f.Get("name"))
		if err := v.client.Create(v.ctx(), obj); err != nil {
			return err
		}
		return v.goTo(v.base(), "resources")
	})
}

func (v *visit) recipeFor(kind string) (recipe, error) {
	switch kind {
	case "secrets":
		return dataRecipe("Secret", "key", "Only those who may edit the project can read it.", &corev1.Secret{}), nil
	case "configmaps":
		return dataRecipe("ConfigMap", "yaml", "Everyone who may view the project can read it.", &corev1.ConfigMap{}), nil
	case "persistentvolumeclaims":
		return claimRecipe(), nil
	case "routes.route.openshift.io":
		var services corev1.ServiceList
		err := v.list(&services)
		return routeRecipe(services.Items), err
	}
	return recipe{}, v.notFound()
}

func dataRecipe(noun, icon, intro string, obj client.Object) recipe {
	fields := []*form.Field{
		{ID: "key", Title: "Key", Control: form.Text, Required: true, Help: "You can add more keys afterwards."},
		{ID: "value", Title: "Value", Control: form.Textarea},
	}
	return recipe{noun, icon, intro, fields, func(f *form.Form) client.Object {
		setEntry(obj, f.Get("key"), &f.Field("value").Value)
		return obj
	}}
}

func claimRecipe() recipe {
	fields := []*form.Field{{ID: "size", Title: "Size", Control: form.Text, Required: true, Value: "1Gi"}}
	return recipe{"claim", "database", "A volume of the cluster's default class, for one node at a time.", fields, func(f *form.Form) client.Object {
		size, err := resource.ParseQuantity(f.Get("size"))
		if err != nil {
			f.Check("size", errors.New("a size is a number with a unit, such as 500Mi or 2Gi"))
		}
		return &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: size}},
		}}
	}}
}

func routeRecipe(services []corev1.Service) recipe {
	target := &form.Field{ID: "target", Title: "Service and port", Control: form.Select, Required: true}
	specs := map[string]routev1.RouteSpec{}
	for _, s := range services {
		for _, port := range s.Spec.Ports {
			if port.Protocol != corev1.ProtocolTCP {
				continue
			}

			// A route names a port as the Service's endpoints do.
			to := &routev1.RoutePort{TargetPort: intstr.FromString(port.Name)}
			if port.Name == "" {
				to = nil // It is the only one.
			}
			key := s.Name + ":" + strconv.Itoa(int(port.Port))
			specs[key] = routev1.RouteSpec{To: routev1.RouteTargetReference{Kind: "Service", Name: s.Name}, Port: to}
			target.Choices = append(target.Choices, form.Choices(key)...)
		}
	}

	fields := []*form.Field{
		target,
		{ID: "host", Title: "Host", Control: form.Text, Help: "If you leave it empty, the cluster makes one."},
		{ID: "path", Title: "Path", Control: form.Text},
		{ID: "tls", Title: "Serve it over HTTPS, with the router's certificate", Control: form.Checkbox},
	}
	return recipe{"route", "route", "A public address for a Service.", fields, func(f *form.Form) client.Object {
		route := &routev1.Route{Spec: specs[target.Value]}
		route.Spec.Host, route.Spec.Path = f.Get("host"), f.Get("path")
		if f.Get("tls") != "" {
			route.Spec.TLS = &routev1.TLSConfig{Termination: routev1.TLSTerminationEdge, InsecureEdgeTerminationPolicy: routev1.InsecureEdgeTerminationPolicyRedirect}
		}
		return route
	}}
}
