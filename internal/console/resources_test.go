package console

import (
	"testing"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/console/form"
)

func TestARouteLeadsOnlyToATCPPort(t *testing.T) {
	r := routeRecipe([]corev1.Service{{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{
		{Name: "https", Port: 443, Protocol: corev1.ProtocolTCP}, {Name: "quic", Port: 443, Protocol: corev1.ProtocolUDP},
	}}}})
	f := form.Of(r.fields...)
	target := f.Field("target")
	target.Value = "web:443"

	port := r.build(f).(*routev1.Route).Spec.Port.TargetPort.String()
	if len(target.Choices) != 1 || port != "https" {
		t.Errorf("the choices are %v, and the route leads to %s", target.Choices, port)
	}
}
