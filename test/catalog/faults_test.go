package catalog_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog/offering"
	"github.com/slipway-project/slipway/osb/osbtest"
)

// cutOff has the broker carry out the next request of a kind, whose answer then never arrives.
func (s *shop) cutOff(kind osbtest.Kind) { s.Script(kind, reply{Act: true, Stall: true}) }

func TestACrashDuringACallNeitherLeaksNorDoubles(t *testing.T) {
	repeated, deleted, changed, bound, forgetful, polling := open(t), open(t), open(t), open(t), open(t), open(t)
	instances := map[*shop]*sc.ServiceInstance{}
	for _, s := range []*shop{repeated, deleted, changed} {
		s.cutOff(osbtest.Provision)
		instances[s] = made(s, s.instance("db"))
		s.until(instances[s], "at the broker", func() bool { return len(s.Instances()) == 1 })
	}
	bindings := map[*shop]*sc.ServiceBinding{}
	for _, s := range []*shop{bound, forgetful} {
		s.provisioned()
		s.cutOff(osbtest.Bind)
		bindings[s] = made(s, s.binding("app"))
		s.until(bindings[s], "at the broker", func() bool { return len(s.Bindings()) == 1 })
	}
	polling.Script(osbtest.Provision, accepted)
	polling.Script(osbtest.Poll, forever(stillWorking))
	instances[polling] = made(polling, polling.instance("db"))
	polling.heldUp(instances[polling], "Provisioning")

	restart := crash(t)
	deleted.delete(instances[deleted])
	changed.edit(instances[changed], `"clusterServicePlanExternalName": "large"`)
	forgetful.Script(osbtest.Bind, polled(`{}`))
	polling.Script(osbtest.Poll)
	restart(quick)

	for _, s := range []*shop{repeated, polling} {
		s.ready(instances[s])
		equal(t, "history", story(instances[s]), "Provision Succeeded")
		s.holds(1, 0)
	}
	equal(t, "provisions of an instance that was being polled", len(polling.Requests(osbtest.Provision)), 1)
	deleted.gone(instances[deleted])
	deleted.holds(0, 0)
	changed.ready(instances[changed])
	equal(t, "plan", changed.Instances()[instances[changed].Spec.ExternalID].PlanID, changed.name+"-large")
	for s, want := range map[*shop]string{bound: "Bind Succeeded", forgetful: "Bind Failed, Unbind Succeeded, Bind Succeeded"} {
		s.ready(bindings[s])
		s.current(bindings[s])
		equal(t, "history", story(bindings[s]), want)
		s.holds(1, 1)
	}
}

func TestBackoffOutlastsARestartAndADeletionButNotAChange(t *testing.T) {
	s, clock := open(t), open(t)
	withTiming(t, glacial)
	s.Script(osbtest.Provision, reply{Status: 500, Act: true})
	db := made(s, s.instance("db"))
	s.until(db, "backing off", func() bool { return db.Status.Retry != nil })
	retry := text(db.Status.Retry)

	crash(t)(quick)
	s.delete(db)
	s.heldUp(db, "ProvisionCallFailed", sc.AbandonAnnotation)
	clock.outlastRetries()
	s.exists(db)
	equal(t, "back-off", text(db.Status.Retry), retry)
	equal(t, "deprovisions", len(s.Requests(osbtest.Deprovision)), 0)

	s.edit(db, `"updateRequests": 1`)
	s.gone(db)
	s.holds(0, 0)
}

func TestASettledObjectIsNeverWrittenAgain(t *testing.T) {
	s, clock := open(t), open(t)
	s.create(s.secret("given", "json", `{"password": "hunter22"}`))
	db, mistyped := s.instance("db"), s.instance("mistyped")
	db.Spec.ParametersFrom, mistyped.Spec.ClusterServicePlanExternalName = fromSecret("given"), "tset"
	s.heldUp(made(s, mistyped), "ReferencesNonexistentServicePlan")
	objects := []client.Object{s.registration, s.class(), s.plan("small"), mistyped, working(s, db), working(s, s.binding("app")), s.secret("app")}
	snapshot := func() (versions []string) {
		for _, obj := range objects {
			s.exists(obj)
			versions = append(versions, obj.GetResourceVersion())
		}
		return versions
	}
	before := snapshot()
	crash(t)(quick)
	clock.outlastRetries()
	equal(t, "versions", snapshot(), before)

	// What is lost while the controllers are away is repaired.
	restart := crash(t)
	s.delete(s.plan("large"))
	s.delete(s.secret("app"))
	restart(quick)
	s.exists(s.plan("large"))
	s.exists(s.secret("app"))
}

func TestAHungBrokerHoldsUpOnlyItself(t *testing.T) {
	t.Parallel()
	sick, healthy := open(t), open(t)
	release := make(chan struct{})
	sick.Script(osbtest.Provision, forever(reply{Hold: release}))
	var instances []*sc.ServiceInstance
	for n := range offering.Concurrency + 4 {
		instances = append(instances, made(sick, sick.instance(fmt.Sprint("db", n))))
		if n < offering.Concurrency {
			sick.called(osbtest.Provision, n+1)
		}
	}
	healthy.provisioned()

	// Those that wait their turn can be deleted, and are then never sent.
	for _, queued := range instances[offering.Concurrency:] {
		sick.heldUp(queued, "ProvisionRequestInFlight")
		sick.delete(queued)
		sick.gone(queued)
	}
	close(release)
	for _, inst := range instances[:offering.Concurrency] {
		sick.ready(inst)
	}
	equal(t, "provisions", len(sick.Requests(osbtest.Provision)), offering.Concurrency)
}

func TestACrashBetweenTheSecretAndTheStatus(t *testing.T) {
	forgetful, failing := open(t), open(t)
	bindings := map[*shop]*sc.ServiceBinding{}
	for _, s := range []*shop{forgetful, failing} {
		s.provisioned()
		s.cutOff(osbtest.Bind)
		bindings[s] = made(s, s.binding("app"))
		s.until(bindings[s], "at the broker", func() bool { return len(s.Bindings()) == 1 })
	}
	restart := crash(t)
	for s, app := range bindings {
		stored := s.secret("app", "password", fmt.Sprint(s.Bindings()[app.Spec.ExternalID].Credentials["password"]))
		stored.Annotations = map[string]string{"servicecatalog.k8s.io/binding-id": app.Spec.ExternalID}
		stored.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(app, sc.GroupVersion.WithKind("ServiceBinding"))}
		s.create(stored)
	}
	forgetful.Script(osbtest.Bind, polled(`{}`))
	failing.Script(osbtest.Bind, reply{Status: 500})
	restart(quick)
	for s, want := range map[*shop]string{forgetful: "Bind Succeeded", failing: "Bind Failed, Unbind Succeeded, Bind Succeeded"} {
		s.ready(bindings[s])
		s.current(bindings[s])
		equal(t, "history", story(bindings[s]), want)
	}
}
