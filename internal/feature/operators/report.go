package operators

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
)

// report writes the operator's status and its ClusterOperator. Either is written even if the other cannot be.
func (o *running) report(ctx context.Context, resource *unstructured.Unstructured, status Status, inputs, summary []condition) error {
	status.Conditions = dated(slices.Concat(summary, inputs), status.Conditions)
	status.ObservedGeneration, status.Version = resource.GetGeneration(), o.version
	_, err := Edit(ctx, o.client, resource, "status", func(s *Status) { *s = status })
	if apierrors.IsConflict(err) {
		return err
	}
	return errors.Join(err, o.publish(ctx, summary))
}

func (o *running) publish(ctx context.Context, summary []condition) error {
	obj := kinds.ClusterOperator.Empty()
	obj.SetName(o.Name)
	obj.Object["spec"] = map[string]any{}
	if err := o.client.ensure(ctx, obj); err != nil {
		return err
	}
	var changes []string
	_, err := Edit(ctx, o.client, obj, "status", func(s *configv1.ClusterOperatorStatus) {
		for _, was := range s.Conditions {
			if i := slices.Index(summaries, string(was.Type)); i >= 0 && string(summary[i].Status) != string(was.Status) {
				changes = append(changes, strings.TrimSpace(fmt.Sprintf("%s is now %s. %s", was.Type, summary[i].Status, summary[i].Message)))
			}
		}
		s.Conditions = clusterConditions(summary, s.Conditions)
		s.Versions = []configv1.OperandVersion{{Name: "operator", Version: o.version}}
		s.RelatedObjects = []configv1.ObjectReference{reference(o.Kind)}
		for _, source := range o.sources() {
			s.RelatedObjects = append(s.RelatedObjects, reference(source))
		}
	})
	if err == nil && len(changes) > 0 {
		o.events.Progress(obj, "OperatorStatusChanged", strings.Join(changes, " "))
	}
	return err
}

// sources returns the kinds that the operator reads, beside its own.
func (o *Operator) sources() []*kinds.Kind {
	sources := slices.Clone(o.Watches)
	for _, observer := range o.Observers {
		if !slices.Contains(sources, observer.Source) {
			sources = append(sources, observer.Source)
		}
	}
	return sources
}

func reference(kind *kinds.Kind) configv1.ObjectReference {
	return configv1.ObjectReference{Group: kind.Group, Resource: kind.Plural, Namespace: kind.Key.Namespace, Name: kind.Key.Name}
}

// clusterConditions is dated, for the type of condition that config.openshift.io has.
func clusterConditions(conditions []condition, stored []configv1.ClusterOperatorStatusCondition) (converted []configv1.ClusterOperatorStatusCondition) {
	var previous []condition
	for _, c := range stored {
		previous = append(previous, condition{Type: string(c.Type), Status: conditionStatus(c.Status), LastTransitionTime: c.LastTransitionTime})
	}
	for _, c := range dated(conditions, previous) {
		converted = append(converted, configv1.ClusterOperatorStatusCondition{
			Type: configv1.ClusterStatusConditionType(c.Type), Status: configv1.ConditionStatus(c.Status),
			Reason: c.Reason, Message: c.Message, LastTransitionTime: c.LastTransitionTime,
		})
	}
	return converted
}
