package catalog_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/osb"
	"github.com/slipway-project/slipway/osb/osbtest"
)

// These tests go through what the Open Service Broker API asks of a platform, answer by answer.

// A subject is an instance or a binding, so that one table serves both.
type subject struct {
	client.Object

	create, remove osbtest.Kind
	// words turns a story about "Create" and "Remove" into one about this kind.
	words *strings.Replacer
	held  func() int
}

func forBoth(t *testing.T, name string, test func(*testing.T, *shop, subject), edits ...func(*osb.Service)) {
	t.Run("instance/"+name, func(t *testing.T) {
		t.Parallel()
		s := open(t, edits...)
		test(t, s, subject{s.instance("db"), osbtest.Provision, osbtest.Deprovision,
			strings.NewReplacer("Create", "Provision", "Remove", "Deprovision"), func() int { return len(s.Instances()) }})
	})
	t.Run("binding/"+name, func(t *testing.T) {
		t.Parallel()
		s := open(t, edits...)
		s.provisioned()
		test(t, s, subject{s.binding("app"), osbtest.Bind, osbtest.Unbind,
			strings.NewReplacer("Create", "Bind", "Remove", "Unbind"), func() int { return len(s.Bindings()) }})
	})
}

func TestAnswersToACreate(t *testing.T) {
	t.Parallel()
	const (
		done      = "Create Succeeded"
		retried   = "Create Failed, Create Succeeded"
		mitigated = "Create Failed, Remove Succeeded, Create Succeeded"
		rejected  = "Create Failed"
		undone    = "Create Failed, Remove Succeeded"
	)
	for name, row := range map[string]struct {
		answer reply
		polls  []reply
		story  string
	}{
		"201":                  {story: done},
		"200":                  {answer: reply{Status: 200, Body: `{"credentials": {}, "x-unknown": 1}`, Act: true}, story: done},
		"200 unreadable":       {answer: reply{Status: 200, Body: `<html>`}, story: retried},
		"201 unreadable":       {answer: reply{Status: 201, Body: `{`, Act: true}, story: mitigated},
		"201 too large":        {answer: reply{Status: 201, Body: "{}" + strings.Repeat(" ", osb.MaxMessageSize), Act: true}, story: mitigated},
		"202 unreadable":       {answer: reply{Status: 202, Body: `[]`, Act: true}, story: mitigated},
		"204":                  {answer: reply{Status: 204, Act: true}, story: mitigated},
		"500":                  {answer: reply{Status: 500, Act: true}, story: mitigated},
		"reply lost":           {answer: reply{Drop: true, Act: true}, story: mitigated},
		"400":                  {answer: reply{Status: 400}, story: rejected},
		"409":                  {answer: reply{Status: 409}, story: rejected},
		"401":                  {answer: reply{Status: 401}, story: retried},
		"408":                  {answer: reply{Status: 408}, story: retried},
		"412 for one version":  {answer: reply{Status: 412}, story: done},
		"422 ConcurrencyError": {answer: reply{Status: 422, Body: `{"error": "ConcurrencyError"}`}, story: retried},
		"poll succeeds":        {answer: accepted, polls: []reply{stillWorking, stillWorking}, story: done},
		"poll fails":           {answer: accepted, polls: []reply{polled(`{"state": "failed"}`)}, story: undone},
		"poll is 404":          {answer: accepted, polls: []reply{forever(reply{Status: 404})}, story: undone},
		"poll is interrupted":  {answer: accepted, polls: []reply{polled(`{"state": "failed", "slipway_interrupted": true}`)}, story: mitigated},
		"poll is invalid": {answer: accepted, story: done, polls: []reply{
			{Status: 410}, {Status: 400}, {Status: 404}, {Status: 500}, polled(`{"state": "dozing"}`),
		}},
	} {
		forBoth(t, name, func(t *testing.T, s *shop, obj subject) {
			s.Script(obj.create, row.answer)
			s.Script(osbtest.Poll, row.polls...)
			s.create(obj.Object)
			held := 0
			if strings.HasSuffix(row.story, done) {
				s.ready(obj.Object)
				held = 1
			} else {
				s.failed(obj.Object)
			}
			equal(t, "history", story(obj.Object), obj.words.Replace(row.story))
			equal(t, "held by the broker", obj.held(), held)
			equal(t, "orphan mitigation", len(s.Requests(obj.remove)) > 0, strings.Contains(row.story, "Remove"))
			for _, poll := range s.Requests(osbtest.Poll) {
				equal(t, "operation", poll.Query.Get("operation"), "job 1&2")
			}

			before := len(s.Requests(obj.remove))
			s.delete(obj.Object)
			s.gone(obj.Object)
			equal(t, "held after deletion", obj.held(), 0)
			equal(t, "deletes for the deletion", len(s.Requests(obj.remove))-before, held)
		})
	}
}

func TestAnswersToADelete(t *testing.T) {
	t.Parallel()
	later := reply{Status: 202, Body: `{}`}
	for name, row := range map[string]struct {
		answers, polls []reply
		deletes        int
	}{
		"200":           {deletes: 1},
		"410":           {answers: []reply{{Status: 410, Act: true}}, deletes: 1},
		"poll succeeds": {answers: []reply{accepted}, polls: []reply{stillWorking}, deletes: 1},
		"poll is 404":   {answers: []reply{accepted}, polls: []reply{forever(reply{Status: 404})}, deletes: 1},
		"poll is 410":   {answers: []reply{accepted}, polls: []reply{{Status: 410}}, deletes: 1},
		"poll fails":    {answers: []reply{later}, polls: []reply{polled(`{"state": "failed"}`)}, deletes: 2},
		"every failure is tried again": {deletes: 7, answers: []reply{
			{Status: 200, Body: `<html>`}, {Status: 204}, {Status: 400}, {Status: 422, Body: `{"error": "ConcurrencyError"}`}, {Status: 500}, {Drop: true},
		}},
	} {
		forBoth(t, name, func(t *testing.T, s *shop, obj subject) {
			working(s, obj.Object)
			s.Script(obj.remove, row.answers...)
			s.Script(osbtest.Poll, row.polls...)
			s.delete(obj.Object)
			s.gone(obj.Object)
			equal(t, "held by the broker", obj.held(), 0)
			equal(t, "deletes", len(s.Requests(obj.remove)), row.deletes)
			equal(t, "query", s.Requests(obj.remove)[0].Query.Encode(), fmt.Sprintf("accepts_incomplete=true&plan_id=%s-small&service_id=%[1]s", s.name))
		})
	}
}

func TestAnswersToAnUpdate(t *testing.T) {
	t.Parallel()
	const done, retried, rejected = "Update Succeeded", "Update Failed, Update Succeeded", "Update Failed"
	for name, row := range map[string]struct {
		answer   reply
		polls    []reply
		story    string
		unusable bool
	}{
		"200":                    {story: done},
		"200 unreadable":         {answer: reply{Status: 200, Body: `no`}, story: retried},
		"201":                    {answer: reply{Status: 201, Body: `{}`}, story: retried},
		"500":                    {answer: reply{Status: 500}, story: retried},
		"400":                    {answer: reply{Status: 400}, story: rejected},
		"not repeatable":         {answer: reply{Status: 500, Body: `{"update_repeatable": false}`}, story: rejected},
		"unusable":               {answer: reply{Status: 400, Body: `{"instance_usable": false}`}, story: rejected, unusable: true},
		"poll succeeds":          {answer: accepted, polls: []reply{stillWorking, {Status: 410}}, story: done},
		"poll fails":             {answer: accepted, polls: []reply{polled(`{"state": "failed"}`)}, story: rejected},
		"poll fails as unusable": {answer: accepted, polls: []reply{polled(`{"state": "failed", "instance_usable": false}`)}, story: rejected, unusable: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := open(t)
			s.Script(osbtest.Provision, reply{Status: 201, Body: `{"dashboard_url": "https://db.example"}`, Act: true})
			db := s.provisioned()
			s.Script(osbtest.Update, row.answer)
			s.Script(osbtest.Poll, row.polls...)
			s.edit(db, `"clusterServicePlanExternalName": "large"`)
			plan := "large"
			if row.story == rejected {
				s.failed(db)
				plan = "small"
			} else {
				s.ready(db)
			}
			equal(t, "history", story(db), "Provision Succeeded, "+row.story)
			equal(t, "plan", db.Status.ExternalProperties.ClusterServicePlanExternalName, plan)
			equal(t, "dashboard", db.Status.DashboardURL, "https://db.example")
			equal(t, "deprovisions", len(s.Requests(osbtest.Deprovision)), 0)
			update := sent[osb.UpdateRequest](s, osbtest.Update)
			equal(t, "plans", []string{update.PreviousValues.PlanID, update.PlanID}, []string{s.name + "-small", s.name + "-large"})
			for _, poll := range s.Requests(osbtest.Poll) {
				equal(t, "plan in a poll", poll.Query.Get("plan_id"), s.name+"-small")
			}

			app := made(s, s.binding("app"))
			if row.unusable {
				s.heldUp(app, "ErrorInstanceNotReady", "unusable")
				s.edit(db, `"updateRequests": 1`)
			}
			s.ready(app)
		})
	}
}

func TestA404FromABrokerThatIsAwayEndsNothing(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Script(osbtest.Provision, accepted)
	s.Script(osbtest.Poll, forever(reply{Status: 404}))
	s.Script(osbtest.Catalog, forever(reply{Status: 404}))
	db := made(s, s.instance("db"))
	s.called(osbtest.Poll, 5)

	s.Script(osbtest.Poll)
	s.ready(db)
	equal(t, "history", story(db), "Provision Succeeded")
}

func TestAFailedDeprovisionCanLeaveAnInstanceUnusable(t *testing.T) {
	t.Parallel()
	s := open(t)
	db := s.provisioned()
	s.Script(osbtest.Deprovision, forever(reply{Status: 500, Body: `{"instance_usable": false}`}))
	s.delete(db)
	s.until(db, "unusable", func() bool { return db.Status.Unusable })
	s.Script(osbtest.Deprovision)
	s.gone(db)
}

func TestRetryAfterIsRespected(t *testing.T) {
	t.Parallel()
	inAnHour := http.Header{"Retry-After": {"3600"}}
	forBoth(t, "poll", func(t *testing.T, s *shop, obj subject) {
		s.Script(obj.create, accepted)
		s.Script(osbtest.Poll, reply{Status: 200, Body: `{"state": "in progress", "description": "come back later"}`, Header: inAnHour})
		s.create(obj.Object)
		s.until(obj.Object, "told to wait", func() bool { return strings.Contains(text(obj.Object), "come back later") })
		open(t).outlastRetries()
		equal(t, "polls", len(s.Requests(osbtest.Poll)), 1)
	})
	forBoth(t, "error", func(t *testing.T, s *shop, obj subject) {
		s.Script(obj.create, reply{Status: 429, Header: inAnHour})
		s.create(obj.Object)
		s.until(obj.Object, "backing off", func() bool {
			retry := statusOf(obj.Object).Retry
			return retry != nil && time.Until(retry.NotBefore.Time) > 50*time.Minute
		})
	})
}

// outlastRetries returns after several back-offs and polls have passed, by sitting through them.
func (s *shop) outlastRetries() {
	s.t.Helper()
	s.Script(osbtest.Provision, reply{Status: 401}, reply{Status: 401}, reply{Status: 401})
	working(s, s.instance("clock"))
}

func TestAnOperationPastThePlansDeadlineHasFailed(t *testing.T) {
	t.Parallel()
	forBoth(t, "in progress", func(t *testing.T, s *shop, obj subject) {
		s.Script(obj.create, accepted)
		s.Script(osbtest.Poll, forever(stillWorking))
		s.failed(made(s, obj.Object))
		equal(t, "reason", condition(obj.Object, sc.ConditionReady).Reason, "AsyncOperationTimeout")
		equal(t, "history", story(obj.Object), obj.words.Replace("Create Failed, Remove Succeeded"))
		equal(t, "held by the broker", obj.held(), 0)
	}, func(service *osb.Service) { service.Plans[0].MaximumPollingDuration = 1 })
}

func TestThePlatformsOwnDeadlinesLeadToOrphanMitigation(t *testing.T) {
	hasty := quick
	hasty.Call, hasty.Operation = time.Second, time.Second
	s := open(t)
	withTiming(t, hasty)
	s.Script(osbtest.Provision, reply{Hold: make(chan struct{})}, forever(accepted))
	s.Script(osbtest.Poll, forever(reply{Status: 500}))
	db := made(s, s.instance("db"))
	s.failed(db)
	if !containsAll(text(db.Status.History), []string{"did not answer within 1s", "OrphanMitigationSuccessful", "did not finish within 1s"}) {
		t.Errorf("history: %s", text(db.Status.History))
	}
	s.holds(0, 0)
}

func TestCredentialsThatCannotBeStoredAreRevoked(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.provisioned()
	s.Script(osbtest.Bind, reply{Status: 201, Body: `{"credentials": {"pass word": "hunter22"}}`, Act: true})
	app := made(s, s.binding("app"))
	s.failed(app)
	s.heldUp(app, "ErrorInjectingBindResult", `"pass word"`, "secretTransforms")
	s.holds(1, 0)
}

func TestAFailedFetchKeepsTheRecord(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Script(osbtest.Provision, accepted)
	s.Script(osbtest.GetInstance, reply{Status: 500}, polled(`{"dashboard_url": "https://db.example", "metadata": {"labels": {"tier": "gold"}}}`))
	db := s.provisioned()
	s.Script(osbtest.Update, accepted)
	s.edit(db, `"updateRequests": 1`)
	s.ready(db)
	equal(t, "fetched", []string{db.Status.DashboardURL, text(db.Status.ExternalMetadata)}, []string{"https://db.example", `{"labels":{"tier":"gold"}}`})

	s.Script(osbtest.Bind, accepted)
	s.Script(osbtest.GetBinding, forever(reply{Status: 404}))
	app := made(s, s.binding("app"))
	s.heldUp(app, "FetchingBindingFailed")
	polls := len(s.Requests(osbtest.Poll))
	s.Script(osbtest.GetBinding)
	s.ready(app)
	equal(t, "polls after success", len(s.Requests(osbtest.Poll)), polls)
	equal(t, "password", any(s.data("app")["password"]), s.Bindings()[app.Spec.ExternalID].Credentials["password"])
}

func TestAMaintenanceInfoConflictRefetchesTheCatalog(t *testing.T) {
	t.Parallel()
	s := open(t, func(service *osb.Service) { service.Plans[0].MaintenanceInfo = &osb.MaintenanceInfo{Version: "1.0.0"} })
	s.Script(osbtest.Provision, forever(reply{Status: 422, Body: `{"error": "MaintenanceInfoConflict"}`}))
	newer := osbtest.Service(s.name, "small", "large")
	newer.Plans[0].MaintenanceInfo = &osb.MaintenanceInfo{Version: "2.0.0"}
	s.Offer(newer)
	db := made(s, s.instance("db"))
	s.until(db, "asking for 2.0.0", func() bool {
		return db.Status.InProgressProperties != nil && db.Status.InProgressProperties.MaintenanceVersion == "2.0.0"
	})
	s.Script(osbtest.Provision)
	s.ready(db)
	equal(t, "version", s.Instances()[db.Spec.ExternalID].MaintenanceInfo.Version, "2.0.0")
}

// With these, a broker has no cause to answer AsyncRequired or RequiresApp.
func TestWhatEveryRequestCarries(t *testing.T) {
	t.Parallel()
	s := open(t)
	db := s.provisioned()
	app := working(s, s.binding("app"))
	s.edit(db, `"updateRequests": 1`)
	s.ready(db)
	s.delete(db)
	s.heldUp(db, "DeprovisionBlockedByExistingCredentials", "app", sc.AbandonAnnotation)
	s.delete(app)
	s.gone(db)
	s.holds(0, 0)

	identities := map[string]bool{}
	for _, kind := range []osbtest.Kind{osbtest.Provision, osbtest.Bind, osbtest.Update, osbtest.Unbind, osbtest.Deprovision} {
		request := s.Requests(kind)[0]
		equal(t, "version", request.Header.Get("X-Broker-API-Version"), "2.17")
		equal(t, "accepts_incomplete", request.Query.Get("accepts_incomplete"), "true")
		identities[request.Header.Get("X-Broker-API-Request-Identity")] = true
		data, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(request.Header.Get("X-Broker-API-Originating-Identity"), "kubernetes "))
		must(t, err)
		var user osb.User
		must(t, json.Unmarshal(data, &user))
		equal(t, "user", user.Username, db.Spec.UserInfo.Username)
	}
	equal(t, "request identities", len(identities), 5)

	system, own := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "kube-system"}}, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name}}
	s.exists(system)
	s.exists(own)
	provision, bind := sent[osb.ProvisionRequest](s, osbtest.Provision), sent[osb.BindRequest](s, osbtest.Bind)
	equal(t, "context", provision.Context, osb.Context{Platform: "kubernetes", Namespace: s.name, ClusterID: string(system.UID), InstanceName: "db"})
	equal(t, "guids", []string{provision.OrganizationGUID, provision.SpaceGUID, bind.AppGUID, bind.BindResource.AppGUID},
		[]string{string(system.UID), string(own.UID), string(own.UID), string(own.UID)})
}
