package admission

import (
	"context"
	"crypto/x509"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog/offering"
)

func (r *review) broker(ctx context.Context, broker, old sc.Broker) error {
	spec, oldSpec := broker.BrokerSpec(), old.BrokerSpec()
	if r.creating {
		controllerutil.AddFinalizer(broker, sc.Finalizer)
	}
	if _, err := offering.ParseRestrictions(broker); err != nil {
		return refuse("%v", err)
	}
	if len(spec.CABundle) > 0 && !x509.NewCertPool().AppendCertsFromPEM(spec.CABundle) {
		return refuse("spec.caBundle holds no PEM certificate")
	}
	secret, bearer := broker.AuthSecret()
	if secret == nil {
		return nil
	}
	if secret.Namespace == "" {
		return refuse("the secretRef in spec.authInfo needs a namespace")
	}
	// Whoever says where a Secret is sent can read it there. Other edits need no access to it.
	oldSecret, oldBearer := old.AuthSecret()
	if equality.Semantic.DeepEqual(
		[]any{secret, bearer, spec.URL, spec.CABundle, spec.InsecureSkipTLSVerify},
		[]any{oldSecret, oldBearer, oldSpec.URL, oldSpec.CABundle, oldSpec.InsecureSkipTLSVerify},
	) {
		return nil
	}
	return r.mayRead(ctx, client.ObjectKey(*secret))
}
