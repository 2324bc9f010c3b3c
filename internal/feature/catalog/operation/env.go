package operation

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog/offering"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/internal/kube/events"
	"github.com/slipway-project/slipway/osb"
)

// Env is what the loops and their subjects work with.
type Env struct {
	// Client reads all but Secrets from Cache, which has only their metadata. Live reads from the API server.
	// Apps are read and changed through Live, so that the catalog holds no copy of every app.
	Client  client.Client
	Cache   client.Reader
	Live    client.Client
	Brokers *offering.Directory
	Events  *events.Recorder
	Timing  status.Timing
}

// BrokerContext returns the context that a broker is given for a namespace, and the namespace itself.
// The cluster's id is the UID of kube-system, which lasts as long as the cluster.
func (e *Env) BrokerContext(ctx context.Context, name string) (osb.Context, *corev1.Namespace, error) {
	system, err := e.namespace(ctx, metav1.NamespaceSystem)
	if err != nil {
		return osb.Context{}, nil, err
	}
	namespace, err := e.namespace(ctx, name)
	return osb.Context{Platform: "kubernetes", Namespace: name, ClusterID: string(system.UID)}, namespace, err
}

func (e *Env) namespace(ctx context.Context, name string) (*corev1.Namespace, error) {
	key, namespace := client.ObjectKey{Name: name}, &corev1.Namespace{}
	if e.Client.Get(ctx, key, namespace) != nil {
		if err := e.Live.Get(ctx, key, namespace); err != nil {
			return nil, fmt.Errorf("reading namespace %s: %w", name, err)
		}
	}
	return namespace, nil
}

// User returns the originating identity of a request.
func User(info *sc.UserInfo) *osb.User { return (*osb.User)(info.DeepCopy()) }
