package catalog_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/osb"
	"github.com/slipway-project/slipway/osb/osbtest"
	"github.com/slipway-project/slipway/test/testcluster"
)

func fromSecret(name string) []sc.ParametersFromSource {
	return []sc.ParametersFromSource{{SecretKeyRef: sc.SecretKeyReference{Name: name, Key: "json"}}}
}

func TestEveryWayToNameAClassAndPlan(t *testing.T) {
	t.Parallel()
	global, local := open(t), unregistered(t).namespaced(nil).register()
	for s, refs := range map[*shop][]sc.PlanReference{
		global: {
			{ClusterServiceClassExternalName: global.name, ClusterServicePlanExternalName: "large"},
			{ClusterServiceClassExternalID: global.name, ClusterServicePlanExternalID: global.name + "-large"},
			{ClusterServiceClassName: global.class().Name, ClusterServicePlanName: global.plan("large").Name},
		},
		local: {
			{ServiceClassExternalName: local.name, ServicePlanExternalName: "large"},
			{ServiceClassExternalID: local.name, ServicePlanExternalID: local.name + "-large"},
			{ServiceClassName: local.class().Name, ServicePlanName: local.plan("large").Name},
		},
	} {
		for n, ref := range refs {
			inst := s.instance(fmt.Sprint("db", n))
			inst.Spec.PlanReference = ref
			working(s, inst)
			equal(t, text(ref), s.Instances()[inst.Spec.ExternalID].PlanID, s.name+"-large")
		}
	}
}

func TestAnInstanceMayComeBeforeItsBrokerAndLeaveOutAnOnlyPlan(t *testing.T) {
	t.Parallel()
	s := unregistered(t, func(service *osb.Service) { service.Plans = service.Plans[:1] })
	db := s.instance("db")
	db.Spec.ClusterServiceClassExternalName, db.Spec.ClusterServicePlanExternalName = "mistyped", ""
	app := made(s, s.binding("app"))
	s.heldUp(app, "ReferencesNonexistentInstance")
	s.heldUp(made(s, db), "ReferencesNonexistentServiceClass", `"mistyped" does not exist`)
	s.heldUp(app, "ErrorInstanceNotReady", "ReferencesNonexistentServiceClass")
	s.edit(db, `"clusterServiceClassExternalName": "`+s.name+`"`)
	user := db.Spec.UserInfo.Username
	s.register().ready(app)
	s.ready(db)
	equal(t, "completed spec", []string{db.Spec.ClusterServicePlanExternalName, db.Spec.ClusterServicePlanRef.Name, db.Spec.UserInfo.Username},
		[]string{"small", s.plan("small").Name, user})
	equal(t, "history", story(db), "Provision Succeeded")
}

func TestEverySuccessIsToldAndComesLast(t *testing.T) {
	t.Parallel()
	const rounds = 6
	s := open(t)
	db := s.provisioned()
	for round := range rounds {
		s.edit(db, fmt.Sprintf(`"clusterServicePlanExternalName": "tset%d"`, round))
		s.heldUp(db, "ReferencesNonexistentServicePlan", fmt.Sprintf(`plan "tset%d" does not exist in class %q; its plans are large, small`, round, s.name))
		s.Script(osbtest.Update, accepted)
		var steps []reply
		for step := range 4 {
			steps = append(steps, polled(fmt.Sprintf(`{"state": "in progress", "description": "step %d.%d"}`, round, step)))
		}
		s.Script(osbtest.Poll, steps...)
		s.edit(db, `"clusterServicePlanExternalName": "small"`)
		s.ready(db)
	}
	testcluster.Eventually(t, func() error {
		var events corev1.EventList
		must(t, s.api.List(t.Context(), &events, client.InNamespace(s.name), client.MatchingFields{"reason": "InstanceUpdatedSuccessfully"}))
		if len(events.Items) != 1 || events.Items[0].Count != rounds {
			return fmt.Errorf("want one event counted %d times, got %s", rounds, text(events.Items))
		}
		return nil
	})
	equal(t, "successes in the history", strings.Count(story(db), "Update Succeeded"), rounds)

	oc := cluster(t).Session(t)
	described := strings.Split(strings.TrimSpace(oc.OC("describe", "-n", s.name, "serviceinstance", "db")), "\n")
	if last := described[len(described)-1]; !strings.Contains(last, "The instance was updated successfully") {
		t.Errorf("describe ends with %q", last)
	}
	table := strings.Fields(oc.OC("get", "-n", s.name, "serviceinstances"))
	equal(t, "table", table[:9], []string{"NAME", "CLASS", "PLAN", "STATUS", "AGE", "db", "ClusterServiceClass/" + s.name, "small", "Ready"})
}

func TestParametersAreMergedCheckedAndHidden(t *testing.T) {
	t.Parallel()
	schema := osb.Schema{Parameters: json.RawMessage(`{"required": ["password"], "properties": {
		"password": {"type": "string", "pattern": "[0-9]"}, "disk": {"properties": {"size": {"type": "integer"}}}}}`)}
	s := open(t, func(service *osb.Service) {
		service.Plans[0].Schemas.Instance = osb.InstanceSchemas{Create: schema, Update: schema}
	})
	s.edit(s.class(), `"defaultProvisionParameters": {"region": "north", "disk": {"kind": "slow", "size": 1}}`)
	s.edit(s.plan("small"), `"defaultProvisionParameters": {"disk": {"kind": "fast"}}`)
	db := s.instance("db")
	db.Spec.Parameters = raw(`{"disk": {"size": "big"}}`)
	s.heldUp(made(s, db), "ErrorWithParameters", `parameter "disk.size": got string, want integer`, `parameter "password" is required`)

	secret := made(s, s.secret("given", "json", `{"password": "letmein"}`))
	s.edit(db, `"parameters": {"disk": {"size": 9007199254740993}}, "parametersFrom": `+text(fromSecret("given")))
	s.heldUp(db, "ErrorWithParameters", `parameter "password", from a Secret, breaks the schema's "pattern" rule`)
	equal(t, "calls so far", len(s.Requests(osbtest.Provision)), 0)

	s.Script(osbtest.Provision, reply{Status: 422, Body: `{"description": "letmein1 is too common"}`})
	must(t, s.tryPatch(secret, `{"stringData": {"json": "{\"password\": \"letmein1\"}"}}`))
	s.ready(db)
	equal(t, "sent", text(s.Instances()[db.Spec.ExternalID].Parameters), `{"disk":{"kind":"fast","size":9007199254740993},"password":"letmein1","region":"north"}`)
	var events corev1.EventList
	testcluster.Eventually(t, func() error {
		must(t, s.api.List(t.Context(), &events, client.InNamespace(s.name)))
		if !strings.Contains(text(events), "is too common") {
			return fmt.Errorf("no event quotes the broker: %s", text(events))
		}
		return nil
	})
	if shown := text(db) + text(events); strings.Contains(shown, "letmein") || !strings.Contains(text(db.Status.ExternalProperties), "redacted") {
		t.Errorf("the password shows: %s", shown)
	}
}

func TestAClosedUpdateSchemaGetsOnlyWhatItTakes(t *testing.T) {
	t.Parallel()
	s := open(t, func(service *osb.Service) {
		service.Plans[0].Schemas.Instance.Update.Parameters = json.RawMessage(`{"properties": {"size": {}}, "additionalProperties": false}`)
	})
	secret, db := made(s, s.secret("given", "json", `{"password": "first"}`)), s.instance("db")
	db.Spec.Parameters, db.Spec.ParametersFrom = raw(`{"name": "a", "size": 1}`), fromSecret("given")
	working(s, db)

	s.edit(db, `"parameters": {"size": 2}`)
	s.ready(db)
	equal(t, "sent", text(sent[osb.UpdateRequest](s, osbtest.Update).Parameters), `{"size":2}`)

	s.edit(db, `"parameters": {"name": "b"}`)
	must(t, s.tryPatch(secret, `{"stringData": {"json": "{\"password\": \"second\"}"}}`))
	s.heldUp(db, "ErrorWithParameters", `"name" is unknown, or cannot be changed`, `"password" is unknown, or cannot be changed`)
}

func TestAPlansOwnDefaultIsNotHidden(t *testing.T) {
	t.Parallel()
	s := open(t, func(service *osb.Service) {
		service.Plans[0].Schemas.Instance.Create.Parameters = json.RawMessage(`{"properties": {"database": {"default": "app"}}}`)
	})
	s.create(s.secret("given", "json", `{"database": "app", "pin": "x7q"}`))
	s.Script(osbtest.Provision, reply{Status: 400, Body: `{"description": "the app cannot use x7q"}`})
	db := s.instance("db")
	db.Spec.ParametersFrom = fromSecret("given")
	s.heldUp(made(s, db), "ProvisionCallFailed", "the app cannot use <redacted>")
}

func TestAPublishedSchemaIsEnforced(t *testing.T) {
	t.Parallel()
	schema, err := os.ReadFile(corpus(t, "catalog-manifests/schema-*.json")[0])
	must(t, err)
	s := open(t, func(service *osb.Service) { service.Plans[0].Schemas.Instance.Create.Parameters = schema })
	equal(t, "problems", s.registration.BrokerStatus().Problems, nil)
	db := s.instance("db")
	db.Spec.Parameters = raw(`{"name": "one", "region": "eu-central-1", "colour": "red"}`)
	s.heldUp(made(s, db), "ErrorWithParameters", `parameter "colour" is unknown`)
	s.edit(db, `"parameters": {"colour": null}`)
	s.ready(db)
}

func TestASecretActsAtOnce(t *testing.T) {
	s := open(t)
	withTiming(t, glacial)
	db := s.instance("db")
	db.Spec.ParametersFrom = fromSecret("given")
	s.heldUp(made(s, db), "ErrorWithParameters", `Secret "given"`)
	secret := made(s, s.secret("given", "json", `{"password": "first"}`))
	s.ready(db)

	must(t, s.tryPatch(secret, `{"stringData": {"json": "{\"password\": \"second\"}"}}`))
	s.until(db, "updated", func() bool { return story(db) == "Provision Succeeded, Update Succeeded" })
	equal(t, "parameters", text(s.Instances()[db.Spec.ExternalID].Parameters), `{"password":"second"}`)

	must(t, s.tryPatch(secret, `{"stringData": {"json": "oops"}}`))
	s.heldUp(db, "ErrorWithParameters", "must hold a JSON object")
	s.delete(secret)
	s.ready(db)
	equal(t, "history", story(db), "Provision Succeeded, Update Succeeded")
}

func TestAnUpgradeIsShownAndAppliedOnRequest(t *testing.T) {
	t.Parallel()
	s := open(t, func(service *osb.Service) { service.Plans[0].MaintenanceInfo = &osb.MaintenanceInfo{Version: "1.0.0"} })
	db := s.provisioned()
	s.service = osbtest.Service(s.name, "small", "large")
	s.service.Plans[0].MaintenanceInfo = &osb.MaintenanceInfo{Version: "2.0.0", Description: "restarts the database"}
	s.relist()
	s.until(db, "offered an upgrade", func() bool { return db.Status.AvailableUpgrade != nil })
	equal(t, "upgrade", *db.Status.AvailableUpgrade, sc.MaintenanceInfo{Version: "2.0.0", Description: "restarts the database"})

	for _, step := range []struct{ edit, version string }{{`"parameters": {"size": 2}`, "1.0.0"}, {`"upgradeRequests": 1`, "2.0.0"}} {
		s.edit(db, step.edit)
		s.ready(db)
		equal(t, "version after "+step.edit, s.Instances()[db.Spec.ExternalID].MaintenanceInfo.Version, step.version)
	}
	equal(t, "upgrade once applied", db.Status.AvailableUpgrade, nil)
}

func TestWhatTheCatalogForbids(t *testing.T) {
	t.Parallel()
	s := open(t, func(service *osb.Service) {
		service.PlanUpdateable, service.Plans[0].PlanUpdateable, service.Plans[1].Bindable = false, new(true), new(false)
	})
	db := s.provisioned()
	s.edit(db, `"clusterServicePlanExternalName": "large"`)
	s.ready(db)
	testcluster.Eventually(t, func() error {
		err := s.api.Patch(t.Context(), db.DeepCopy(), client.RawPatch("application/merge-patch+json", []byte(`{"spec": {"clusterServicePlanExternalName": "small"}}`)), client.DryRunAll)
		if err == nil || !strings.Contains(err.Error(), `does not let an instance leave plan "large"`) {
			return fmt.Errorf("the change back is not refused: %w", err)
		}
		return nil
	})
	s.heldUp(made(s, s.binding("app")), "ErrorNonbindableServiceClass", `plan "large"`)
}

func TestAFailedProvisionIsTriedAgainOnRequest(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Script(osbtest.Provision, accepted)
	s.Script(osbtest.Poll, polled(`{"state": "failed", "description": "out of disks"}`))
	s.Script(osbtest.Deprovision, reply{Status: 500})
	db := made(s, s.instance("db"))
	s.failed(db)
	s.heldUp(db, "ProvisionCallFailed", "out of disks")
	s.edit(db, `"updateRequests": 1`)
	s.ready(db)
	equal(t, "history", story(db), "Provision Failed, Deprovision Failed, Deprovision Succeeded, Provision Succeeded")
	equal(t, "conditions", len(db.Status.Conditions), 1)
}

func TestADeletionWaitsForTheOperationBeforeIt(t *testing.T) {
	t.Parallel()
	forBoth(t, "asynchronous", func(t *testing.T, s *shop, obj subject) {
		s.Script(obj.create, accepted)
		s.Script(osbtest.Poll, forever(stillWorking))
		s.create(obj.Object)
		s.called(osbtest.Poll, 1)
		s.delete(obj.Object)
		s.heldUp(obj.Object, "ErrorAsyncOperationInProgress", sc.AbandonAnnotation)
		s.Script(osbtest.Poll)
		s.gone(obj.Object)
		equal(t, "held by the broker", obj.held(), 0)
	})
}

func TestAbandoningLeavesTheBrokerAlone(t *testing.T) {
	t.Parallel()
	s := open(t)
	db := s.provisioned()
	stuck, other := working(s, s.binding("stuck")), working(s, s.binding("other"))
	s.Script(osbtest.Unbind, forever(reply{Status: 500, Body: `{"description": "the role owns tables"}`}))
	s.delete(stuck)
	s.heldUp(stuck, "UnbindCallFailed", "the role owns tables", sc.AbandonAnnotation)
	s.abandon(stuck)
	s.gone(stuck)

	s.abandon(db)
	s.delete(db)
	s.gone(db)
	working(s, s.instance("db")) // Another of the same name, which the binding has nothing to do with.
	s.delete(other)
	s.gone(other)
	s.holds(2, 2)
}

func TestACopiedClassHasThePlansOfItsOriginalAndDefaultsOfItsOwn(t *testing.T) {
	t.Parallel()
	s := open(t)
	original, copied := s.class(), s.class()
	s.exists(original)
	copied.Name, copied.Spec = original.Name+"-north", original.Spec
	copied.Spec.ExternalName, copied.Spec.DefaultProvisionParameters = s.name+"-north", raw(`{"region": "north"}`)
	equal(t, "look-up labels", len(made(s, copied).Labels), 3)
	s.relist()
	db := s.instance("db")
	db.Spec.ClusterServiceClassExternalName = copied.Spec.ExternalName
	working(s, db)
	equal(t, "parameters", text(s.Instances()[db.Spec.ExternalID].Parameters), `{"region":"north"}`)
}
