package inputs

import (
	"context"
	"crypto/tls"
	"fmt"
	"sync/atomic"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/slipway-project/slipway/internal/feature/routes/admit"
	"github.com/slipway-project/slipway/internal/kube/reflector"
)

// The service account of OpenShift's router. Projects let it read the Secrets of their routes,
// and ours reads them under that name, so it has no right to any other Secret.
const (
	RouterNamespace = "openshift-ingress"
	RouterName      = "router"
)

// RouterAccount is that service account, as a user.
var RouterAccount = serviceaccount.UserInfo(RouterNamespace, RouterName, "")

// secret follows one Secret.
type secret struct {
	cache     *reflector.Cache[*corev1.Secret]
	forbidden atomic.Bool
	stop      context.CancelFunc
	// wanted is set if a route has asked for it since the last Sweep.
	wanted bool

	parsed      *corev1.Secret
	certificate *tls.Certificate
	fault       error
}

func followSecret(ctx context.Context, core corev1client.CoreV1Interface, key types.NamespacedName, changed func()) *secret {
	s := &secret{}
	// The route's status tells its owner of a failure, which must not fill the log.
	ctx, s.stop = context.WithCancel(klog.NewContext(ctx, logr.Discard()))

	source := cache.NewListWatchFromClient(core.RESTClient(), "secrets", key.Namespace, fields.OneTermEqualSelector("metadata.name", key.Name))
	list := source.ListWithContextFunc
	source.ListWithContextFunc = func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		found, err := list(ctx, opts)
		if apierrors.IsForbidden(err) && !s.forbidden.Swap(true) {
			changed()
		}
		return found, err
	}

	s.cache = reflector.Start(ctx, source, &corev1.Secret{}, nil, func(string) {
		s.forbidden.Store(false)
		changed()
	})
	return s
}

// Certificate returns the certificate in a Secret, which it follows from then on.
func (in *Inputs) Certificate(key types.NamespacedName) (*tls.Certificate, error) {
	s := in.secrets[key]
	if s == nil {
		s = in.followSecret(key)
		in.secrets[key] = s
	}
	s.wanted = true

	if s.forbidden.Load() {
		return nil, fmt.Errorf("the service account %s/%s may not get, list and watch the Secret %s", RouterNamespace, RouterName, key.Name)
	}
	if !s.cache.Synced() {
		return nil, admit.ErrPending
	}
	current, found := s.cache.Get(key)
	if !found {
		return nil, fmt.Errorf("the Secret %s does not exist", key.Name)
	}

	if current != s.parsed {
		s.parsed = current
		s.certificate, s.fault = parse(current)
	}
	return s.certificate, s.fault
}

func parse(secret *corev1.Secret) (*tls.Certificate, error) {
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, fmt.Errorf("the Secret %s holds no certificate with its key: %w", secret.Name, err)
	}
	return &pair, nil
}

// Sweep stops following the Secrets that nothing has asked for since its last call.
func (in *Inputs) Sweep() {
	for key, s := range in.secrets {
		if !s.wanted {
			s.stop()
			delete(in.secrets, key)
		}
		s.wanted = false
	}
}
