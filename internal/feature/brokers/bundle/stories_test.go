package bundle

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/brokers/access"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/apb"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/record"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/sandbox"
	"github.com/slipway-project/slipway/osb"
)

func TestStories(t *testing.T) {
	parallel(t, map[string]func(*world){
		"every action": everyAction, "a thousand deletes": aThousandDeletes, "refusals": refusals, "restart": restart,
		"deleted project": deletedProject, "abandoned instance": abandonedInstance, "cap and pause": capAndPause,
		"failures": failures, "interruptions": interruptions, "kept sandboxes": keptSandboxes, "sources": sources, "back-off": backOff, "limits": limits,
	})
}

func everyAction(w *world) {
	ctx := w.Context()
	w.configure("broker: {launch_apb_on_bind: true}")
	w.create(&networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: w.project, Name: "closed"}})
	policies := func() []networkingv1.NetworkPolicy {
		list := &networkingv1.NetworkPolicyList{}
		w.must(w.admin.List(ctx, list, w.its()))
		return list.Items
	}
	w.provision("db", map[string]any{"word": "hunter22"})
	r := w.pod("provision").expect(fmt.Sprintf(`{"namespace": %q, "cluster": "kubernetes", "_apb_plan_id": "dev", "size": 1, "word": "hunter22",
		"_apb_service_instance_id": "db", "_apb_service_class_id": %q, "_apb_last_requesting_user": "alice"}`, w.project, apb.ClassID(class)))
	if !strings.HasPrefix(r.pod.Namespace, class+"-prov-") || w.grants() != 1 ||
		policies()[0].Spec.Ingress[0].From[0].NamespaceSelector.MatchLabels[corev1.LabelMetadataName] != r.pod.Namespace {
		w.Errorf("the sandbox %s has %d grants and the policies %v", r.pod.Namespace, w.grants(), policies())
	}
	r.annotate("apb_last_operation", "setting hunter22")
	w.await("db", osb.InProgress, "setting <redacted>")
	w.create(&corev1.ConfigMap{ObjectMeta: r.meta(), Data: map[string]string{"made": "yes"}})
	r.annotate("apb_dashboard_url", "https://db.example").credentials(`{"DB_PORT": 5432}`).exit(0, "")
	w.await("db", osb.Succeeded, "")
	if again, err := w.Provision(ctx, w.order("db", map[string]any{"word": "hunter22"})); err != nil || !again.Exists || again.DashboardURL != "https://db.example" {
		w.Errorf("a repeat gives %+v, %v", again, err)
	}
	if w.grants() != 0 || len(policies()) != 0 {
		w.Error("the sandbox still has its way into the project")
	}

	change := &osb.UpdateRequest{Target: target("db"), AcceptsIncomplete: true, Parameters: map[string]any{"word": "other"}}
	_, err := w.Update(ctx, change)
	w.refused(err, osb.ErrBadRequest, `"word" cannot be changed`)
	change.Parameters = map[string]any{"owner": nil}
	_, err = w.Update(ctx, change)
	w.refused(err, osb.ErrBadRequest, `no parameter "owner"`)
	change.PlanID, change.Parameters = apb.PlanID(class, "prod"), map[string]any{"size": 3}
	_, err = w.Update(ctx, change)
	w.must(err)
	r = w.pod("update").expect(`{"_apb_plan_id": "prod", "_apb_previous_plan_id": "dev", "size": 3, "word": "hunter22"}`)
	state := &corev1.ConfigMap{}
	w.must(w.admin.Get(ctx, client.ObjectKey{Namespace: r.pod.Namespace, Name: sandbox.StateName}, state))
	if state.Data["made"] != "yes" {
		w.Errorf("the state is %v", state.Data)
	}
	r.exit(1, "")
	w.await("db", osb.Failed, "exit code 1")

	_, err = w.Bind(ctx, &osb.BindRequest{Target: target("db/app"), AcceptsIncomplete: true, Parameters: map[string]any{"owner": "postgres"}})
	w.refused(err, osb.ErrBadRequest, `no parameter "owner"`)
	_, err = w.Bind(ctx, &osb.BindRequest{Target: target("db/app"), AcceptsIncomplete: true, Parameters: map[string]any{"role": "reader"}})
	w.must(err)
	w.pod("bind").expect(`{"_apb_plan_id": "dev", "_apb_service_binding_id": "app", "role": "reader", "_apb_provision_creds": {"DB_PORT": 5432}}`).
		credentials(`{"DB_USER": "app"}`).exit(0, "")
	w.await("db/app", osb.Succeeded, "")
	if binding, err := w.GetBinding(ctx, &osb.GetRequest{Target: target("db/app")}); err != nil || binding.Credentials["DB_USER"] != "app" {
		w.Errorf("the binding is %+v, %v", binding, err)
	}
	_, err = w.Unbind(ctx, &osb.DeleteRequest{Target: target("db/app"), AcceptsIncomplete: true})
	w.must(err)
	w.pod("unbind").expect(fmt.Sprintf(`{"_apb_plan_id": %q, "_apb_bind_creds": {"DB_USER": "app"}, "provision_params": {"size": 1, "word": "hunter22"}}`,
		apb.PlanID(class, "dev"))).exit(0, "")
	w.await("db/app", osb.Succeeded, "")

	// The instance outlives its class.
	w.configureAll("registry: []")
	w.until("the class is withdrawn", func() bool { return len(w.offered()) == 0 })
	w.deprovision("db")
	w.pod("deprovision").expect(`{"size": 1, "_apb_provision_creds": {"DB_PORT": 5432}}`).exit(0, "")
	w.await("db", osb.Succeeded, "")
	w.until("nothing is left", func() bool {
		records, bindings := &corev1.SecretList{}, &rbacv1.RoleBindingList{}
		w.must(w.admin.List(ctx, records, client.InNamespace(w.home)))
		w.must(w.admin.List(ctx, bindings, w.its()))
		return len(records.Items)+len(bindings.Items)+len(w.sandboxes()) == 0
	})
}

func aThousandDeletes(w *world) {
	w.configure("openshift: {keep_namespace_on_error: true}\nbroker: {retry_backoff: 1h, max_retry_backoff: 1h}")
	changes, err := w.admin.Watch(w.Context(), &corev1.NamespaceList{}, w.its())
	w.must(err)
	defer changes.Stop()
	w.provisioned("db")
	w.deprovision("db")
	r := w.pod("deprovision")
	for i := range 1000 {
		if i == 100 {
			r.exit(1, "the disk is full")
			w.await("db", osb.Failed, "the disk is full")
		}
		w.deprovision("db")
	}
	w.await("db", osb.InProgress, "Attempt 1 failed: the disk is full")
	if kept := w.sandboxes(); len(kept) != 1 || kept[0].Name != r.pod.Namespace || kept[0].DeletionTimestamp != nil || w.grants() != 0 {
		w.Fatalf("the sandboxes are %v, with %d grants", kept, w.grants())
	}
	// With the back-off cut short, the next attempt takes the place of the one that was kept.
	w.configure("openshift: {keep_namespace_on_error: true}\nbroker: {retry_backoff: 1s}")
	last, made, present := w.pod("deprovision").pod.Namespace, 0, 0
	for change := range changes.ResultChan() {
		switch change.Type {
		case watch.Added:
			made, present = made+1, present+1
		case watch.Deleted:
			present--
		}
		if present > 1 {
			w.Fatal("the instance had two sandboxes at once")
		}
		if ns, _ := change.Object.(*corev1.Namespace); ns != nil && ns.Name == last {
			break
		}
	}
	if made != 3 {
		w.Errorf("%d sandboxes were made for a provision and two attempts", made)
	}
}

func refusals(w *world) {
	ctx := w.Context()
	w.create(&rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.project, Name: "view"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "victor"}},
	})
	for text, c := range map[string]struct {
		want   *osb.Error
		change func(*osb.ProvisionRequest)
	}{
		`user "victor" cannot`:     {access.ErrForbidden, func(r *osb.ProvisionRequest) { r.User.Username = "victor" }},
		"originating identity":     {osb.ErrBadRequest, func(r *osb.ProvisionRequest) { r.User = nil }},
		"offers no plan":           {osb.ErrBadRequest, func(r *osb.ProvisionRequest) { r.PlanID = "other" }},
		"does not exist":           {osb.ErrBadRequest, func(r *osb.ProvisionRequest) { r.Context.Namespace = "nowhere" }},
		`no parameter "owner"`:     {osb.ErrBadRequest, func(r *osb.ProvisionRequest) { r.Parameters = map[string]any{"owner": "postgres"} }},
		`no parameter "namespace"`: {osb.ErrBadRequest, func(r *osb.ProvisionRequest) { r.Parameters = map[string]any{"namespace": "other"} }},
		"larger than":              {osb.ErrBadRequest, func(r *osb.ProvisionRequest) { r.Parameters = map[string]any{"word": strings.Repeat("x", 1<<16)} }},
		"takes time":               {osb.ErrAsyncRequired, func(r *osb.ProvisionRequest) { r.AcceptsIncomplete = false }},
	} {
		order := w.order("db", nil)
		c.change(order)
		_, err := w.Provision(ctx, order)
		w.refused(err, c.want, text)
	}
	_, err := w.Deprovision(ctx, &osb.DeleteRequest{Target: target("db")})
	w.refused(err, osb.ErrGone, "")

	w.create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.home, Name: "vendor"}, StringData: map[string]string{"licence": "L-12345"}})
	w.configure("secrets: [{apb_name: " + class + ", secret: vendor}]\nopenshift: {sandbox_role: admin}")
	w.until("the administrator's parameter is hidden", func() bool {
		catalog, _ := w.broker.Catalog(ctx, nil)
		return !strings.Contains(string(catalog.Services[0].Plans[0].Schemas.Instance.Create.Parameters), "licence")
	})
	_, err = w.Provision(ctx, w.order("db", nil))
	w.refused(err, access.ErrForbidden, `the role "admin"`)
	w.configure("secrets: [{apb_name: " + class + ", secret: vendor}]")
	w.provision("db", nil)
	r := w.pod("provision")
	if mounts := r.pod.Spec.Containers[0].VolumeMounts; mounts[0].MountPath != "/etc/apb-secrets/apb-vendor" {
		w.Errorf("the mounts are %v", mounts)
	}
	r.annotate("apb_last_operation", "using L-12345")
	w.await("db", osb.InProgress, "using <redacted>")
	_, err = w.Provision(ctx, w.order("db", map[string]any{"size": 2}))
	w.refused(err, osb.ErrConflict, "")
	_, err = w.Deprovision(ctx, &osb.DeleteRequest{Target: target("db"), AcceptsIncomplete: true})
	w.refused(err, osb.ErrConcurrency, "provision")
	r.credentials(`{"DB_PORT": 5432}`).exit(0, "")
	w.await("db", osb.Succeeded, "")
	if bound, err := w.Bind(ctx, &osb.BindRequest{Target: target("db/app")}); err != nil || bound.Async || bound.Credentials["DB_PORT"] != json.Number("5432") {
		w.Errorf("a bind with no pod gives %+v, %v", bound, err)
	}
}

func restart(w *world) {
	w.provision("db", nil)
	r := w.pod("provision")
	w.stop()
	labels := map[string]string{sandbox.BrokerLabel: w.home, sandbox.InstanceLabel: "instance-lost", "bundle-pod-name": "bundle-lost"}
	w.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.home + "-lost", Labels: labels}})
	w.create(&rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.project, Name: "bundle-lost", Labels: labels},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "edit"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "lost"}},
	})
	w.start()
	w.until("only what the crash left is swept up", func() bool { return len(w.sandboxes()) == 1 && w.grants() == 1 })
	r.credentials(`{"a": 1}`).exit(0, "")
	w.await("db", osb.Succeeded, "")
}

func (w *world) deleteProject() (gone func() bool) {
	project := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.project}}
	w.must(w.admin.Delete(w.Context(), project))
	w.until("alice has lost her rights", func() bool {
		return apierrors.IsNotFound(w.admin.Get(w.Context(), client.ObjectKey{Namespace: w.project, Name: "edit"}, &rbacv1.RoleBinding{}))
	})
	return func() bool {
		return apierrors.IsNotFound(w.admin.Get(w.Context(), client.ObjectKeyFromObject(project), project))
	}
}

func deletedProject(w *world) {
	w.provisioned("db")
	gone := w.deleteProject()
	w.deprovision("db")
	r := w.pod("deprovision").expect(fmt.Sprintf(`{"namespace": %q, "_apb_namespace_deleted": true}`, w.project))
	bundle := &osb.User{Username: "system:serviceaccount:" + r.pod.Namespace + ":" + r.pod.Name}
	w.until("the bundle may clean up", func() bool {
		return access.Require(w.Context(), w.admin, bundle, access.Act{Namespace: w.project, Verb: "delete", Resource: "services"}) == nil
	})
	r.exit(0, "")
	w.until("the project is gone", gone)
}

func abandonedInstance(w *world) {
	w.provisioned("db")
	w.abandoned.Store(true)
	w.until("the project is gone", w.deleteProject())
}

func capAndPause(w *world) {
	const capped = "openshift: {max_running_sandboxes: 1}"
	w.configure(capped + "\nbroker: {paused: true}")
	w.provision("a1", nil)
	w.await("a1", osb.InProgress, "paused")
	if len(w.sandboxes()) > 0 {
		w.Fatal("a paused broker made a sandbox")
	}
	w.configure(capped)
	first := w.pod("provision")
	w.provision("a2", nil)
	w.await("a2", osb.InProgress, "its turn")
	w.project = w.newProject()
	w.provision("b1", nil)
	w.await("b1", osb.InProgress, "its turn")
	first.exit(1, "")
	w.pod("provision").expect(`{"_apb_service_instance_id": "b1"}`)
	// What never ran needs no bundle to remove it.
	if out, err := w.Deprovision(w.Context(), &osb.DeleteRequest{Target: target("a2")}); err != nil || out.Async {
		w.Errorf("got %+v, %v", out, err)
	}
}

func failures(w *world) {
	w.provision("no-image", nil)
	w.pod("provision").become(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImageNeverPull", Message: "not here"}})
	w.await("no-image", osb.Failed, "cannot start: ErrImageNeverPull: not here")
	w.provision("no-credentials", nil)
	w.pod("provision").exit(0, "")
	w.await("no-credentials", osb.Failed, "gave no credentials")
	w.provision("slow", nil)
	w.pod("provision").become(corev1.ContainerState{Running: &corev1.ContainerStateRunning{}})
	w.configure("openshift: {action_timeout: 1s}")
	w.await("slow", osb.Failed, "did not finish within 1s")

	// The broker may not bind this role, so the sandbox stays half made.
	w.configure("openshift: {sandbox_role: cluster-admin}")
	order := w.order("half", nil)
	order.User.Groups = []string{"system:masters"}
	_, err := w.Provision(w.Context(), order)
	w.must(err)
	w.await("half", osb.Failed, "sandbox cannot be made")
	w.until("no sandbox is left", func() bool { return len(w.sandboxes())+w.grants() == 0 })
}

func keptSandboxes(w *world) {
	w.configure("openshift: {keep_namespace: true, max_kept_namespaces: 1}")
	w.provisioned("older")
	w.provision("newer", nil)
	r := w.pod("provision")
	r.exit(8, "")
	w.await("newer", osb.Failed, "does not have this action")
	w.until("only the newer is kept", func() bool {
		kept := w.sandboxes()
		return len(kept) == 1 && kept[0].Name == r.pod.Namespace && kept[0].DeletionTimestamp == nil
	})
	w.configure("openshift: {keep_namespace: true, keep_namespace_for: 1s}")
	w.until("its time is up", func() bool { return len(w.sandboxes()) == 0 })
}

func interruptions(w *world) {
	w.configure("broker: {retry_backoff: 1s, max_retry_backoff: 1s}")
	w.provision("db", map[string]any{"size": 2})
	first := w.pod("provision").annotate("apb_last_operation", "at work")
	w.await("db", osb.InProgress, "at work")
	w.must(w.admin.Delete(w.Context(), first.pod))

	second := w.pod("provision").expect(`{"size": 2, "_apb_last_requesting_user": "alice"}`)
	if boxes := w.sandboxes(); len(boxes) != 1 || second.pod.Namespace == first.pod.Namespace {
		w.Errorf("the sandboxes are %v", boxes)
	}

	// In the end the platform is told, but not that the request is at fault.
	w.must(w.broker.records.Modify(w.Context(), "db", func(inst *record.Instance) error {
		inst.Operation.Interruptions = maxInterruptions
		return nil
	}))
	second.become(corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 255, Reason: "Unknown"}})
	w.await("db", osb.Failed, "node stopped")
	if last, err := w.LastOperation(w.Context(), &osb.LastOperationRequest{Target: target("db")}); err != nil || !last.Interrupted {
		w.Errorf("got %+v, %v", last, err)
	}
}
