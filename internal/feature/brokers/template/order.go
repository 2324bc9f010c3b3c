package template

import (
	"context"
	"encoding/json"
	"fmt"

	templatev1 "github.com/openshift/api/template/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/templating"
	"github.com/slipway-project/slipway/internal/feature/brokers"
)

const (
	// orderLabel, on a TemplateInstance, names the order that it was made for.
	orderLabel = "slipway.internal/template-order"
	orderKey   = "order.json"
)

// An order is the broker's record of an instance. It is written before anything is made for it.
type order struct {
	Project string `json:"project"`
	// Request identifies the request that made it, to tell a repeat from a conflict.
	Request  string   `json:"request"`
	Bindings []string `json:"bindings,omitempty"`
	Deleting bool     `json:"deleting,omitempty"`

	id     string
	secret *corev1.Secret
	// instance is nil if the order has no TemplateInstance.
	instance *templatev1.TemplateInstance
}

func (o *order) stored() bool { return o.secret.ResourceVersion != "" }

// key is that of the TemplateInstance and of the Secret with its parameters.
func (o *order) key() client.ObjectKey {
	if len(validation.IsDNS1123Subdomain(o.id)) > 0 {
		return client.ObjectKey{Namespace: o.Project, Name: o.secret.Name}
	}
	return client.ObjectKey{Namespace: o.Project, Name: o.id}
}

func (b Broker) load(ctx context.Context, id string) (*order, error) {
	o := &order{id: id, secret: &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: "instance-" + brokers.Digest(id)}}}
	if err := b.Client.Get(ctx, client.ObjectKeyFromObject(o.secret), o.secret); err != nil {
		return o, client.IgnoreNotFound(err)
	}
	if err := json.Unmarshal(o.secret.Data[orderKey], o); err != nil {
		return nil, fmt.Errorf("the record %s is damaged: %w", o.secret.Name, err)
	}
	instance := &templatev1.TemplateInstance{}
	err := b.Client.Get(ctx, o.key(), instance)
	if err == nil && instance.Labels[orderLabel] == o.secret.Name {
		o.instance = instance
	}
	return o, client.IgnoreNotFound(err)
}

func (b Broker) save(ctx context.Context, o *order) error {
	data, _ := json.Marshal(o)
	if o.secret.Data = map[string][]byte{orderKey: data}; o.stored() {
		return b.Client.Update(ctx, o.secret)
	}
	return b.Client.Create(ctx, o.secret)
}

func (b Broker) forget(ctx context.Context, o *order) error {
	return client.IgnoreNotFound(b.Client.Delete(ctx, o.secret, client.Preconditions{UID: &o.secret.UID}))
}

// condition reports whether a condition of the order's TemplateInstance holds, and its message.
func (o *order) condition(kind templatev1.TemplateInstanceConditionType) (bool, string) {
	if o.instance == nil {
		return false, ""
	}
	c := templating.Condition(o.instance, kind)
	return c.Status == corev1.ConditionTrue, c.Message
}
