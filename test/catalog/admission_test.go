package catalog_test

import (
	"fmt"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/osb/osbtest"
	"github.com/slipway-project/slipway/test/testcluster"
)

// as returns the shop as seen by a user who has cluster roles in its namespace.
func (s *shop) as(user string, roles ...string) *shop {
	s.t.Helper()
	config := rest.CopyConfig(cluster(s.t).Config)
	config.Impersonate, config.WarningHandler = rest.ImpersonationConfig{UserName: user}, rest.NoWarnings{}
	api, err := client.New(config, client.Options{Scheme: s.api.Scheme(), Mapper: s.api.RESTMapper()})
	must(s.t, err)
	for _, role := range roles {
		s.create(&rbacv1.RoleBinding{
			ObjectMeta: s.meta(user + "-" + role),
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
			Subjects:   []rbacv1.Subject{{Kind: "User", Name: user}},
		})
	}
	// Bindings take effect in order, and the last role is one that lets the user order.
	testcluster.Eventually(s.t, func() error { return api.Create(s.t.Context(), s.instance("probe"), client.DryRunAll) })
	viewed := *s
	viewed.api = api
	return &viewed
}

func TestNobodyPassesOnASecretThatTheyMayNotRead(t *testing.T) {
	t.Parallel()
	s, vault := open(t), unregistered(t)
	s.provisioned()
	vault.create(vault.secret("keys", "key", "value"))
	// Bob may do everything in the catalog, and read no Secret.
	bob := s.as("bob", "slipway:catalog:view", "slipway:catalog:admin", "slipway:catalog:edit")
	inst, withParameters, withKeys := s.instance("other"), s.binding("parameters"), s.binding("keys")
	inst.Spec.ParametersFrom, withParameters.Spec.ParametersFrom = fromSecret("given"), fromSecret("given")
	withKeys.Spec.SecretTransforms = []sc.SecretTransform{{AddKeysFrom: &sc.SecretSource{SecretRef: sc.ObjectReference{Namespace: vault.name, Name: "keys"}}}}
	broker := s.namespaced(&sc.AuthInfo{Bearer: &sc.LocalSecretSource{SecretRef: sc.LocalObjectReference{Name: "auth"}}}).registration
	for _, obj := range []client.Object{inst, withParameters, withKeys, broker} {
		refused(t, bob.api.Create(t.Context(), obj), `user "bob" may not read Secret`)
	}

	s.create(broker)
	refused(t, bob.tryPatch(broker, `{"spec": {"url": "http://elsewhere.invalid"}}`), "may not read Secret")
	bob.edit(broker, `"relistRequests": 1`)

	ann := s.as("ann", "edit")
	refused(t, ann.api.Create(t.Context(), withKeys), `user "ann" may not read Secret`)
	vault.as("ann", "edit")
	ann.ready(made(ann, withKeys))
	equal(t, "copied key", s.data("keys")["key"], "value")

	vault.delete(&rbacv1.RoleBinding{ObjectMeta: vault.meta("ann-edit")})
	testcluster.Eventually(t, func() error {
		if err := ann.refresh(vault.secret("keys")); !apierrors.IsForbidden(err) {
			return fmt.Errorf("ann can still read: %w", err)
		}
		return nil
	})
	ann.delete(s.secret("keys"))
	s.until(withKeys, "denied", func() bool { return condition(withKeys, sc.ConditionRotated).Reason == "ErrorSecretAccessDenied" })
}

func TestWhatThePlatformSetsCannotBeForged(t *testing.T) {
	t.Parallel()
	s, other := open(t), open(t)
	ann, bob := s.as("ann", "edit"), s.as("bob", "admin")
	db := s.instance("db")
	db.Spec.UserInfo = &sc.UserInfo{Username: "root", Groups: []string{"system:masters"}}
	db.Spec.ClusterServiceClassRef = &sc.LocalObjectReference{Name: other.class().Name}
	working(ann, db)
	equal(t, "user", *db.Spec.UserInfo, sc.UserInfo{Username: "ann", Groups: []string{"system:authenticated"}})
	equal(t, "class", db.Spec.ClusterServiceClassRef.Name, s.class().Name)

	bob.edit(db, `"userInfo": {"username": "root"}, "clusterServicePlanRef": {"name": "`+s.plan("large").Name+`"}`)
	equal(t, "after a forged edit", []string{db.Spec.UserInfo.Username, db.Spec.ClusterServicePlanRef.Name}, []string{"ann", s.plan("small").Name})
	bob.edit(db, `"updateRequests": 1`)
	equal(t, "user after a real edit", db.Spec.UserInfo.Username, "bob")
	if err := bob.api.Status().Update(t.Context(), db); !apierrors.IsForbidden(err) {
		t.Errorf("a project's admin writes a status: %v", err)
	}

	twin := other.instance("twin")
	twin.Spec.ClusterServiceClassExternalName, twin.Spec.ExternalID = s.name, db.Spec.ExternalID
	other.heldUp(made(other, twin), "ErrorDuplicateExternalID")
	other.delete(twin)
	other.gone(twin)
	s.holds(1, 0)
}

func TestReplacingFromAManifestLosesNothing(t *testing.T) {
	t.Parallel()
	s := open(t)
	db := s.provisioned()
	app := working(s, s.binding("app"))
	s.edit(app, `"rotateRequests": 1`)
	s.ready(app)
	for live, manifest := range map[client.Object]client.Object{db: s.instance("db"), app: s.binding("app")} {
		s.exists(live)
		manifest.SetResourceVersion(live.GetResourceVersion())
		must(t, s.api.Update(t.Context(), manifest))
		equal(t, "generation", manifest.GetGeneration(), live.GetGeneration())
		equal(t, "finalizers", manifest.GetFinalizers(), []string{sc.Finalizer})
	}
}

func TestBadSpecsAreRefused(t *testing.T) {
	t.Parallel()
	s := open(t)
	db := s.provisioned()
	app := working(s, s.binding("app"))
	s.edit(db, `"updateRequests": 2`)
	for _, row := range []struct {
		obj            client.Object
		fields, answer string
	}{
		{db, `"clusterServiceClassExternalName": "other"`, "class of an instance cannot be changed"},
		{db, `"clusterServiceClassName": "also"`, "exactly one class"},
		{db, `"clusterServicePlanName": "also"`, "more than one plan"},
		{db, `"clusterServicePlanExternalName": null, "servicePlanName": "local"`, "both in clusterService"},
		{db, `"externalID": "other"`, "cannot be changed"},
		{db, `"externalID": "../other"`, "must start with a letter"},
		{db, `"updateRequests": 1`, "can only be raised"},
		{db, `"parameters": [1]`, "must be of type object"},
		{app, `"instanceRef": {"name": "other"}`, "cannot be changed"},
		{app, `"secretName": "other"`, "cannot be changed"},
		{app, `"rotationOverlap": "soon"`, "duration"},
		{app, `"secretTransforms": [{}]`, "exactly one of"},
		{app, `"secretTransforms": [{"addKey": {"key": "a b"}}]`, "cannot be a key"},
		{app, `"secretTransforms": [{"addKey": {"key": "a", "jsonPathExpression": "{.a"}}]`, "jsonPathExpression"},
		{s.registration, `"url": "https://ann:secret@broker.invalid"`, "without a query or credentials"},
		{s.registration, `"relistDuration": "1ms"`, "at least 1s"},
		{s.registration, `"caBundle": "bm8="`, "no PEM certificate"},
		{s.registration, `"authInfo": {"basic": {"secretRef": {"name": "auth"}}}`, "needs a namespace"},
	} {
		refused(t, s.tryPatch(row.obj, `{"spec": {`+row.fields+`}}`), row.answer)
	}
	s.delete(db)
	refused(t, s.api.Create(t.Context(), s.binding("late")), "is being deleted")
	equal(t, "binds", len(s.Requests(osbtest.Bind)), 1)
}

func TestParametersPastTheLimitAreRefusedAtOnce(t *testing.T) {
	t.Parallel()
	s := unregistered(t)
	db, app := s.instance("db"), s.binding("app")
	db.Spec.Parameters = raw(`{"text": "` + strings.Repeat("x", 256<<10) + `"}`)
	app.Spec.Parameters = db.Spec.Parameters
	refused(t, s.api.Create(t.Context(), db), "take 257 KiB; the limit is 256 KiB")
	refused(t, s.api.Create(t.Context(), app), "take 257 KiB; the limit is 256 KiB")
}

func TestFieldsAreTrackedFromTheFirstServerSideApply(t *testing.T) {
	t.Parallel()
	s := open(t)
	apply := func(name, manager, plan string) error {
		manifest := fmt.Sprintf(`{apiVersion: servicecatalog.k8s.io/v1beta1, kind: ServiceInstance, metadata: {name: %s},
			spec: {clusterServiceClassExternalName: %s, clusterServicePlanExternalName: %s}}`, name, s.name, plan)
		return s.api.Patch(t.Context(), s.instance(name), client.RawPatch(types.ApplyPatchType, []byte(manifest)), client.FieldOwner(manager))
	}
	created := s.provisioned()
	equal(t, "the managers of a created instance", len(created.ManagedFields), 0)
	for _, name := range []string{created.Name, "applied"} {
		must(t, apply(name, "first", "small"))
		refused(t, apply(name, "second", "large"), "conflict", `"first"`)
	}
}
