// Package scheme lists the types that Slipway's clients know.
package scheme

import (
	"sync"

	appsv1 "github.com/openshift/api/apps/v1"
	authorizationv1 "github.com/openshift/api/authorization/v1"
	buildv1 "github.com/openshift/api/build/v1"
	configv1 "github.com/openshift/api/config/v1"
	imagev1 "github.com/openshift/api/image/v1"
	oauthv1 "github.com/openshift/api/oauth/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	projectv1 "github.com/openshift/api/project/v1"
	routev1 "github.com/openshift/api/route/v1"
	securityv1 "github.com/openshift/api/security/v1"
	templatev1 "github.com/openshift/api/template/v1"
	userv1 "github.com/openshift/api/user/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	catalogv1beta1 "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

// All returns the types of Kubernetes and of every API of the platform.
var All = sync.OnceValue(func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme,
		appsv1.Install, authorizationv1.Install, buildv1.Install, configv1.Install, imagev1.Install, oauthv1.Install,
		operatorv1.Install, projectv1.Install, routev1.Install, securityv1.Install, templatev1.Install, userv1.Install, catalogv1beta1.AddToScheme)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
})
