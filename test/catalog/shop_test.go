package catalog_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog/offering"
	"github.com/slipway-project/slipway/osb"
	"github.com/slipway-project/slipway/osb/osbtest"
	"github.com/slipway-project/slipway/test/testcluster"
)

type reply = osbtest.Reply

// A shop is a namespace and a broker of its own. The broker and its one service, which has the
// plans small and large, are named after the namespace.
type shop struct {
	*osbtest.Broker

	t            *testing.T
	api          client.Client
	name         string
	service      osb.Service
	registration sc.Broker
}

// unregistered returns a shop whose broker the platform does not know yet.
func unregistered(t *testing.T, edits ...func(*osb.Service)) *shop {
	c := cluster(t)
	s := &shop{t: t, api: c.Client, name: c.Namespace(t)}
	s.service = osbtest.Service(s.name, "small", "large")
	for _, edit := range edits {
		edit(&s.service)
	}
	s.Broker = osbtest.New(s.service)
	s.registration = &sc.ClusterServiceBroker{ObjectMeta: metav1.ObjectMeta{Name: s.name}}
	s.registration.BrokerSpec().URL = serve(t, "127.0.0.1", s).URL
	return s
}

func open(t *testing.T, edits ...func(*osb.Service)) *shop {
	t.Helper()
	return unregistered(t, edits...).register()
}

func (s *shop) register() *shop {
	s.t.Helper()
	s.create(s.registration)
	s.ready(s.registration)
	return s
}

// namespaced makes the shop's broker a ServiceBroker.
func (s *shop) namespaced(auth *sc.AuthInfo) *shop {
	s.registration = &sc.ServiceBroker{ObjectMeta: s.meta(s.name), Spec: sc.ServiceBrokerSpec{
		BrokerSpec: sc.BrokerSpec{URL: serve(s.t, allowedHost, s).URL}, AuthInfo: auth,
	}}
	return s
}

func serve(t *testing.T, host string, handler http.Handler) *httptest.Server {
	listener, err := net.Listen("tcp", host+":0")
	must(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	// It stays open: a later server on the same port would get the retries meant for this one.
	return server
}

func (s *shop) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.name, Name: name}
}

func (s *shop) create(obj client.Object) {
	s.t.Helper()
	must(s.t, s.api.Create(s.t.Context(), obj))
}

func (s *shop) delete(obj client.Object) {
	s.t.Helper()
	must(s.t, s.api.Delete(s.t.Context(), obj))
}

func (s *shop) tryPatch(obj client.Object, patch string) error {
	return s.api.Patch(s.t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(patch)))
}

// edit merges fields into a spec.
func (s *shop) edit(obj client.Object, fields string) {
	s.t.Helper()
	must(s.t, s.tryPatch(obj, `{"spec": {`+fields+`}}`))
}

func (s *shop) abandon(obj client.Object) {
	s.t.Helper()
	must(s.t, s.tryPatch(obj, `{"metadata": {"annotations": {"`+sc.AbandonAnnotation+`": "true"}}}`))
}

func (s *shop) relist() {
	s.t.Helper()
	s.Offer(s.service)
	s.edit(s.registration, fmt.Sprint(`"relistRequests": `, s.registration.BrokerSpec().RelistRequests+1))
	s.ready(s.registration)
}

func (s *shop) instance(name string) *sc.ServiceInstance {
	inst := &sc.ServiceInstance{ObjectMeta: s.meta(name)}
	if s.registration.GetNamespace() == "" {
		inst.Spec.ClusterServiceClassExternalName, inst.Spec.ClusterServicePlanExternalName = s.name, "small"
	} else {
		inst.Spec.ServiceClassExternalName, inst.Spec.ServicePlanExternalName = s.name, "small"
	}
	return inst
}

func (s *shop) binding(name string) *sc.ServiceBinding {
	return &sc.ServiceBinding{ObjectMeta: s.meta(name), Spec: sc.ServiceBindingSpec{InstanceRef: sc.LocalObjectReference{Name: "db"}}}
}

func (s *shop) plan(name string) *sc.ClusterServicePlan {
	return &sc.ClusterServicePlan{ObjectMeta: metav1.ObjectMeta{Name: offering.ObjectName(s.name + "-" + name)}}
}

func (s *shop) class() *sc.ClusterServiceClass {
	return &sc.ClusterServiceClass{ObjectMeta: metav1.ObjectMeta{Name: offering.ObjectName(s.name)}}
}

func made[T client.Object](s *shop, obj T) T {
	s.t.Helper()
	s.create(obj)
	return obj
}

func working[T client.Object](s *shop, obj T) T {
	s.t.Helper()
	s.ready(made(s, obj))
	return obj
}

// provisioned returns the Ready instance db.
func (s *shop) provisioned() *sc.ServiceInstance {
	s.t.Helper()
	return working(s, s.instance("db"))
}

func (s *shop) secret(name string, pairs ...string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: s.meta(name), Data: map[string][]byte{}}
	for i := 0; i < len(pairs); i += 2 {
		secret.Data[pairs[i]] = []byte(pairs[i+1])
	}
	return secret
}

func (s *shop) data(name string) map[string]string {
	s.t.Helper()
	secret, data := s.secret(name), map[string]string{}
	s.exists(secret)
	for key, value := range secret.Data {
		data[key] = string(value)
	}
	return data
}

func (s *shop) refresh(obj client.Object) error {
	fresh := reflect.New(reflect.TypeOf(obj).Elem())
	err := s.api.Get(s.t.Context(), client.ObjectKeyFromObject(obj), fresh.Interface().(client.Object))
	if err == nil {
		reflect.ValueOf(obj).Elem().Set(fresh.Elem())
	}
	return err
}

// until rereads obj until something holds.
func (s *shop) until(obj client.Object, what string, holds func() bool) {
	s.t.Helper()
	testcluster.Eventually(s.t, func() error {
		if err := s.refresh(obj); err != nil || holds() {
			return err
		}
		return fmt.Errorf("%s is not %s: %s", obj.GetName(), what, text(obj))
	})
}

func (s *shop) exists(obj client.Object) {
	s.t.Helper()
	s.until(obj, "there", func() bool { return true })
}

func (s *shop) gone(obj client.Object) {
	s.t.Helper()
	testcluster.Eventually(s.t, func() error {
		if err := s.refresh(obj); !apierrors.IsNotFound(err) {
			return fmt.Errorf("%s is still there (%w): %s", obj.GetName(), err, text(obj))
		}
		return nil
	})
}

func statusOf(obj client.Object) *sc.CommonStatus {
	switch obj := obj.(type) {
	case *sc.ServiceInstance:
		return &obj.Status.CommonStatus
	case *sc.ServiceBinding:
		return &obj.Status.CommonStatus
	}
	return &obj.(sc.Broker).BrokerStatus().CommonStatus
}

func operationsOf(obj client.Object) *sc.OperationStatus {
	if inst, ok := obj.(*sc.ServiceInstance); ok {
		return &inst.Status.OperationStatus
	}
	return &obj.(*sc.ServiceBinding).Status.OperationStatus
}

func condition(obj client.Object, kind string) metav1.Condition {
	if found := meta.FindStatusCondition(statusOf(obj).Conditions, kind); found != nil {
		return *found
	}
	return metav1.Condition{}
}

func (s *shop) ready(obj client.Object) {
	s.t.Helper()
	s.until(obj, "Ready", func() bool {
		return condition(obj, sc.ConditionReady).Status == metav1.ConditionTrue && statusOf(obj).ReconciledGeneration == obj.GetGeneration()
	})
}

// heldUp waits for the Ready condition to give a reason, and a message with all the parts.
func (s *shop) heldUp(obj client.Object, reason string, parts ...string) {
	s.t.Helper()
	s.until(obj, fmt.Sprint("held up by ", reason, parts), func() bool {
		ready := condition(obj, sc.ConditionReady)
		return ready.Status == metav1.ConditionFalse && ready.Reason == reason && containsAll(ready.Message, parts)
	})
}

// failed waits for a failure that is final and cleaned up after.
func (s *shop) failed(obj client.Object) {
	s.t.Helper()
	s.until(obj, "Failed", func() bool {
		failed := condition(obj, sc.ConditionFailed)
		return failed.Status == metav1.ConditionTrue && failed.ObservedGeneration == obj.GetGeneration() && !operationsOf(obj).OrphanMitigationInProgress
	})
}

// called waits for a number of requests, and returns all so far.
func (s *shop) called(kind osbtest.Kind, times int) []osbtest.Request {
	s.t.Helper()
	testcluster.Eventually(s.t, func() error {
		if got := len(s.Requests(kind)); got < times {
			return fmt.Errorf("the broker has had %d %s requests, want %d", got, kind, times)
		}
		return nil
	})
	return s.Requests(kind)
}

// sent returns the body of the latest request of a kind.
func sent[T any](s *shop, kind osbtest.Kind) (body T) {
	s.t.Helper()
	requests := s.called(kind, 1)
	must(s.t, json.Unmarshal(requests[len(requests)-1].Body, &body))
	return body
}

func (s *shop) holds(instances, bindings int) {
	s.t.Helper()
	if len(s.Instances()) != instances || len(s.Bindings()) != bindings {
		s.t.Fatalf("the broker holds %v and %v, want %d instances and %d bindings", s.Instances(), s.Bindings(), instances, bindings)
	}
}

// story returns an object's history, as in "Provision Failed, Deprovision Succeeded".
func story(obj client.Object) string {
	var steps []string
	for _, record := range operationsOf(obj).History {
		steps = append(steps, fmt.Sprint(record.Operation, " ", record.Result))
	}
	return strings.Join(steps, ", ")
}

func text(value any) string {
	if obj, ok := value.(client.Object); ok {
		obj = obj.DeepCopyObject().(client.Object)
		obj.SetManagedFields(nil)
		value = obj
	}
	data, _ := json.Marshal(value)
	return string(data)
}

func raw(json string) *runtime.RawExtension { return &runtime.RawExtension{Raw: []byte(json)} }

func containsAll(text string, parts []string) bool {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func refused(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil || !containsAll(err.Error(), parts) {
		t.Fatalf("want a refusal with %q, got %v", parts, err)
	}
}

// accepted is a change that takes effect and is answered with 202.
var accepted = reply{Status: http.StatusAccepted, Body: `{"operation": "job 1&2"}`, Act: true}

func polled(body string) reply { return reply{Status: http.StatusOK, Body: body} }

func forever(r reply) reply {
	r.Forever = true
	return r
}

var stillWorking = polled(`{"state": "in progress"}`)
