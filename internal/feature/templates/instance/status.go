package instance

import (
	"context"
	"slices"

	templatev1 "github.com/openshift/api/template/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/templating"
)

func (p *pass) state() string {
	return templating.Condition(p.ti, templatev1.TemplateInstanceReady).Reason
}

func (p *pass) setReady(status corev1.ConditionStatus, reason, message string) {
	p.set(templatev1.TemplateInstanceReady, status, reason, message)
}

func (p *pass) set(kind templatev1.TemplateInstanceConditionType, status corev1.ConditionStatus, reason, message string) {
	c := templating.Condition(p.ti, kind)
	if c.Status != status {
		c.LastTransitionTime = metav1.Now()
	}
	c.Type, c.Status, c.Reason, c.Message = kind, status, reason, message
	others := slices.DeleteFunc(p.ti.Status.Conditions, func(o templatev1.TemplateInstanceCondition) bool { return o.Type == kind })
	p.ti.Status.Conditions = append(others, c)
}

// save writes the status, and then reports any outcome in it. It does not mind edits to the metadata,
// but fails on a later instance of the same name.
func (p *pass) save(ctx context.Context) error {
	if equality.Semantic.DeepEqual(p.ti.Status, p.saved.Status) {
		return nil
	}
	base, next := p.saved.DeepCopy(), p.ti.DeepCopy()
	base.UID = ""
	if err := p.client.Status().Patch(ctx, next, client.MergeFrom(base)); err != nil {
		return err
	}
	p.saved = p.ti.DeepCopy()
	p.tell(p.saved)
	return nil
}
