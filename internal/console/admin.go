package console

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

// bundleStatus is where the bundle broker reports on its registries.
var bundleStatus = client.ObjectKey{Namespace: "openshift-ansible-service-broker", Name: "broker-status"}

type adminRow struct {
	Name  string
	State state
}

func (v *visit) admin() error {
	var (
		operators configv1.ClusterOperatorList
		brokers   sc.ClusterServiceBrokerList
		status    corev1.ConfigMap
		data      struct{ Operators, Brokers, Skipped []adminRow }
	)
	if err := v.list(&operators, &brokers); err != nil {
		return err
	}
	if err := v.client.Get(v.r.Context(), bundleStatus, &status); client.IgnoreNotFound(err) != nil {
		return err
	}
	for _, o := range operators.Items {
		data.Operators = append(data.Operators, adminRow{o.Name, operatorState(o.Status.Conditions)})
	}
	for _, b := range brokers.Items {
		s := catalogState(&b, &b.Status.CommonStatus)
		s.Message = strings.TrimSpace(strings.Join(append([]string{b.Spec.URL, s.Message}, b.Status.Problems...), "\n"))
		data.Brokers = append(data.Brokers, adminRow{b.Name, s})
	}
	if problems := status.Data["config-problems"]; problems != "" {
		data.Skipped = append(data.Skipped, adminRow{"The broker's configuration", state{"bad", "Has problems", problems}})
	}
	for _, key := range slices.Sorted(maps.Keys(status.Data)) {
		var report struct {
			Error   string
			Skipped []struct{ Image, Reason string }
		}
		name, isRegistry := strings.CutPrefix(key, "registry.")
		if !isRegistry {
			continue
		}
		if err := yaml.Unmarshal([]byte(status.Data[key]), &report); err != nil {
			report.Error = err.Error()
		}
		if report.Error != "" {
			data.Skipped = append(data.Skipped, adminRow{"Registry " + name, state{"bad", "Unreadable", report.Error}})
		}
		for _, s := range report.Skipped {
			data.Skipped = append(data.Skipped, adminRow{s.Image, state{"idle", "Skipped", s.Reason}})
		}
	}
	return v.show(http.StatusOK, "admin", "Administration", data)
}

func operatorState(conditions []configv1.ClusterOperatorStatusCondition) state {
	for _, s := range []struct {
		condition configv1.ClusterStatusConditionType
		status    configv1.ConditionStatus
		state
	}{
		{configv1.OperatorAvailable, configv1.ConditionFalse, state{Tone: "bad", Label: "Unavailable"}},
		{configv1.OperatorDegraded, configv1.ConditionTrue, state{Tone: "bad", Label: "Degraded"}},
		{configv1.OperatorProgressing, configv1.ConditionTrue, state{Tone: "busy", Label: "Progressing"}},
		{configv1.OperatorAvailable, configv1.ConditionTrue, state{Tone: "good", Label: "Available"}},
	} {
		for _, c := range conditions {
			if c.Type == s.condition && c.Status == s.status {
				return state{s.Tone, s.Label, c.Message}
			}
		}
	}
	return state{Tone: "idle", Label: "Unknown"}
}
