package console

import (
	"maps"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/console/topology"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/config"
)

// bundleStatus is where the bundle broker reports on its registries.
var bundleStatus = client.ObjectKey{Namespace: bundle.Namespace, Name: config.StatusName}

type adminRow struct {
	// Detail is a version or an address.
	Name, Detail string
	State        topology.State
}

func (v *visit) admin() error {
	var (
		operators configv1.ClusterOperatorList
		brokers   sc.ClusterServiceBrokerList
		tenants   sc.ServiceBrokerList
		status    corev1.ConfigMap
		data      struct{ Operators, Brokers, Skipped []adminRow }
	)
	if err := v.list(&operators, &brokers, &tenants); err != nil {
		return err
	}
	if err := v.client.Get(v.ctx(), bundleStatus, &status); client.IgnoreNotFound(err) != nil {
		return err
	}
	for _, o := range operators.Items {
		row := adminRow{Name: o.Name, State: operatorState(o.Status.Conditions)}
		if len(o.Status.Versions) > 0 {
			row.Detail = o.Status.Versions[0].Version
		}
		data.Operators = append(data.Operators, row)
	}
	addBroker := func(name, address string, s topology.State, problems []string) {
		s.Message = strings.TrimSpace(s.Message + "\n" + strings.Join(problems, "\n"))
		data.Brokers = append(data.Brokers, adminRow{name, address, s})
	}
	for _, b := range brokers.Items {
		addBroker(b.Name, b.Spec.URL, catalogState(&b, &b.Status.CommonStatus), b.Status.Problems)
	}
	for _, b := range tenants.Items {
		addBroker(b.Namespace+"/"+b.Name, b.Spec.URL, catalogState(&b, &b.Status.CommonStatus), b.Status.Problems)
	}
	data.Skipped = skippedBundles(status.Data)
	return v.show("admin", "Administration", data)
}

func skippedBundles(status map[string]string) []adminRow {
	var rows []adminRow
	if problems := status[config.ProblemsKey]; problems != "" {
		rows = append(rows, adminRow{Name: "The broker's configuration", State: topology.Bad("Has problems", problems)})
	}
	for _, key := range slices.Sorted(maps.Keys(status)) {
		var report struct {
			Error   string
			Skipped []struct{ Image, Reason string }
		}
		name, isRegistry := strings.CutPrefix(key, "registry.")
		if !isRegistry {
			continue
		}
		if err := yaml.Unmarshal([]byte(status[key]), &report); err != nil {
			report.Error = err.Error()
		}
		if report.Error != "" {
			rows = append(rows, adminRow{Name: "Registry " + name, State: topology.Bad("Unreadable", report.Error)})
		}
		for _, s := range report.Skipped {
			rows = append(rows, adminRow{s.Image, "Registry " + name, topology.Idle("Skipped", s.Reason)})
		}
	}
	return rows
}

func operatorState(conditions []configv1.ClusterOperatorStatusCondition) topology.State {
	for _, s := range []struct {
		condition configv1.ClusterStatusConditionType
		status    configv1.ConditionStatus
		state     func(label, message string) topology.State
		label     string
	}{
		{configv1.OperatorAvailable, configv1.ConditionFalse, topology.Bad, "Unavailable"},
		{configv1.OperatorDegraded, configv1.ConditionTrue, topology.Bad, "Degraded"},
		{configv1.OperatorProgressing, configv1.ConditionTrue, topology.Busy, "Progressing"},
		{configv1.OperatorAvailable, configv1.ConditionTrue, topology.Good, "Available"},
	} {
		for _, c := range conditions {
			if c.Type == s.condition && c.Status == s.status {
				return s.state(s.label, c.Message)
			}
		}
	}
	return topology.Idle("Unknown", "")
}
