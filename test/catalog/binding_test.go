package catalog_test

import (
	"encoding/json"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/osb"
	"github.com/slipway-project/slipway/osb/osbtest"
)

// current checks that the Secret holds credentials that the broker honours.
func (s *shop) current(binding *sc.ServiceBinding) {
	s.t.Helper()
	s.until(binding, "in its Secret", func() bool {
		held, valid := s.Bindings()[binding.Status.ExternalID]
		return valid && held.Credentials["password"] == s.data(binding.Spec.SecretName)["password"]
	})
}

func TestCredentialsAreTransformedIntoASecret(t *testing.T) {
	t.Parallel()
	s := open(t, func(service *osb.Service) {
		service.Plans[0].Schemas.Binding.Create.Parameters = json.RawMessage(`{"required": ["role"]}`)
	})
	s.provisioned()
	s.Script(osbtest.Bind, reply{Status: 201, Act: true, Body: `{"credentials": {"host": "db", "port": 5432, "tls": {"on": true}, "admin": "x"}}`})
	app := s.binding("app")
	app.Spec.SecretName = "database"
	must(t, json.Unmarshal([]byte(`[
		{"addKey": {"key": "address", "jsonPathExpression": "{.host}:{.port}", "stringValue": "loses"}},
		{"renameKey": {"from": "host", "to": "HOST"}}, {"renameKey": {"from": "absent", "to": "ignored"}},
		{"addKey": {"key": "type", "stringValue": "postgresql", "value": "bG9zZXM="}}, {"addKey": {"key": "bytes", "value": "AAE="}},
		{"addKeysFrom": {"secretRef": {"name": "extra"}}}, {"removeKey": {"key": "admin"}}]`), &app.Spec.SecretTransforms))
	s.heldUp(made(s, app), "ErrorWithParameters", `parameter "role" is required`)
	s.edit(app, `"parameters": {"role": "reader"}`)
	s.heldUp(app, "ErrorInjectingBindResult", "addKeysFrom")
	s.create(s.secret("extra", "ca", "pem"))
	s.ready(app)
	equal(t, "Secret", s.data("database"), map[string]string{
		"HOST": "db", "port": "5432", "tls": `{"on":true}`, "address": "db:5432", "type": "postgresql", "bytes": "\x00\x01", "ca": "pem",
	})
	s.delete(app)
	s.gone(app)
	s.gone(s.secret("database"))
}

func TestAForeignSecretIsNeverTouched(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.provisioned()
	s.create(s.secret("before", "mine", "1"))
	before := made(s, s.binding("before"))
	s.heldUp(before, "ErrorInjectingBindResult", "does not belong")

	release := make(chan struct{})
	s.Script(osbtest.Bind, reply{Hold: release})
	during := made(s, s.binding("during"))
	s.called(osbtest.Bind, 1)
	s.create(s.secret("during", "mine", "1"))
	close(release)
	s.failed(during)
	s.holds(1, 0)

	for _, binding := range []*sc.ServiceBinding{before, during} {
		s.delete(binding)
		s.gone(binding)
		equal(t, binding.Name, s.data(binding.Name), map[string]string{"mine": "1"})
	}
}

func TestRotationOnRequest(t *testing.T) {
	t.Parallel()
	for name, rotatable := range map[string]bool{"with a predecessor": true, "where the plan does not allow one": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := open(t, func(service *osb.Service) { service.Plans[0].BindingRotatable = rotatable })
			s.provisioned()
			app := working(s, s.binding("app"))
			first := s.data("app")

			s.Script(osbtest.Bind, forever(reply{Status: 500, Act: true}))
			s.edit(app, `"rotateRequests": 1`)
			s.called(osbtest.Unbind, 2)
			s.exists(app)
			equal(t, "Ready while the rotation fails", condition(app, sc.ConditionReady).Status, metav1.ConditionTrue)
			equal(t, "Secret while the rotation fails", s.data("app"), first)

			s.Script(osbtest.Bind)
			s.ready(app)
			s.current(app)
			s.holds(1, 2)
			equal(t, "predecessor", sent[osb.BindRequest](s, osbtest.Bind).PredecessorBindingID == app.Spec.ExternalID, rotatable)
			if retired := app.Status.Retired; len(retired) != 1 || retired[0].ExternalID != app.Spec.ExternalID || time.Until(retired[0].RevokeAt.Time) < 5*time.Minute {
				t.Errorf("retired: %s", text(retired))
			}

			s.delete(app)
			s.gone(app)
			s.holds(1, 0)
		})
	}
}

func TestCredentialsAreRenewedBeforeTheyExpireAndRevokedAfterTheOverlap(t *testing.T) {
	t.Parallel()
	s := unregistered(t)
	ordinary, first := s.Binding, true
	s.Binding = func(req *osb.BindRequest) osb.Binding {
		binding := ordinary(req)
		if binding.Metadata.ExpiresAt = time.Now().Add(time.Hour); first {
			binding.Metadata.RenewBefore, first = time.Now().Add(time.Second), false
		}
		return binding
	}
	s.register().provisioned()
	app := s.binding("app")
	app.Spec.RotationOverlap = &metav1.Duration{Duration: time.Second}
	s.Script(osbtest.Unbind, reply{Status: 500})
	s.create(app)
	s.until(app, "renewed", func() bool { return story(app) == "Bind Succeeded, Bind Succeeded, Unbind Failed, Unbind Succeeded" })
	s.current(app)
	s.holds(1, 1)
	if left := time.Until(app.Status.RenewAt.Time); left < 40*time.Minute || left > 50*time.Minute {
		t.Errorf("credentials of an hour are renewed in %v", left)
	}
}

func TestADeletedSecretIsRepaired(t *testing.T) {
	t.Parallel()
	for name, retrievable := range map[string]bool{"Restore": true, "Bind": false} {
		t.Run("by "+name, func(t *testing.T) {
			t.Parallel()
			s := open(t, func(service *osb.Service) { service.BindingsRetrievable = retrievable })
			s.provisioned()
			app := working(s, s.binding("app"))
			s.delete(s.secret("app"))
			s.until(app, "repaired", func() bool { return story(app) == "Bind Succeeded, "+name+" Succeeded" })
			s.ready(app)
			s.current(app)
		})
	}
}
