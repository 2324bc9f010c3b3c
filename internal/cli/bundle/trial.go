package bundle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	projectv1 "github.com/openshift/api/project/v1"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-project/slipway/internal/cli/connect"
	"github.com/slipway-project/slipway/internal/cli/imagecmd"
	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/apb"
)

// trial runs a bundle's actions in a scratch project, with no broker.
type trial struct {
	kube      kubernetes.Interface
	out       io.Writer
	project   string
	image     string
	variables map[string]any
}

func (a *author) newTest() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test [FOLDER]",
		Short: "Run the bundle in a scratch project, and show its log",
		Long: `Run the bundle in a scratch project, with the role edit, and show its log.
It runs playbooks/test.yml if there is one, and otherwise provision and then deprovision.`,
		Example: "  slipway bundle test greeter-apb -p greeting=hi",
	}
	planName := cmd.Flags().String("plan", "", "the plan (default the first)")
	given := cmd.Flags().StringArrayP("param", "p", nil, "a parameter, as NAME=VALUE")
	keep := cmd.Flags().Bool("keep", false, "keep the scratch project")
	timeout := cmd.Flags().Duration("timeout", 15*time.Minute, "how long all actions may take")
	return a.withImage(cmd, func(ctx context.Context, bundle *folder, image v1.Image) (err error) {
		t := &trial{out: a.Out, project: "bundle-test-" + rand.String(5)}
		if t.variables, err = variables(bundle.spec, *planName, *given, t.project); err != nil {
			return err
		}
		if t.kube, err = a.factory.KubernetesClientSet(); err != nil {
			return err
		}
		api, err := connect.NewClient(a.factory, projectv1.GroupVersion.WithKind("Project"))
		if err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
		defer stop()
		ctx, cancel := context.WithTimeout(ctx, *timeout)
		defer cancel()

		named := metav1.ObjectMeta{Name: t.project}
		if err := api.Create(ctx, &projectv1.ProjectRequest{ObjectMeta: named}); err != nil {
			return err
		}
		fmt.Fprintln(a.Out, "Testing in the project", t.project)
		if !*keep {
			defer func() {
				err = errors.Join(err, api.Delete(context.WithoutCancel(ctx), &projectv1.Project{ObjectMeta: named}))
			}()
		}
		target := t.project + "/" + bundle.spec.Name + ":latest"
		if err := imagecmd.Push(ctx, a.factory, a.registry, target, image); err != nil {
			return err
		}
		t.image = imagestream.Registry + "/" + target
		if bundle.hasPlaybook("test") {
			return t.run(ctx, "test")
		}
		return t.run(ctx, "provision", "deprovision")
	})
}

// variables returns the extra-vars that the broker would give.
func variables(spec *apb.Spec, planName string, given []string, project string) (map[string]any, error) {
	plan := &spec.Plans[0]
	if planName != "" {
		if plan = spec.Plan(planName); plan == nil {
			return nil, fmt.Errorf("apb.yml has no plan %q", planName)
		}
	}
	values, types := apb.Defaults(plan.Parameters), map[string]string{}
	for _, parameter := range plan.Parameters {
		types[parameter.Name] = parameter.Type
	}
	for _, pair := range given {
		name, text, complete := strings.Cut(pair, "=")
		var value any = text
		if !complete || types[name] == "" {
			return nil, fmt.Errorf("-p %s: give NAME=VALUE, with a parameter of the plan %s", name, plan.Name)
		}
		if types[name] != "string" && json.Unmarshal([]byte(text), &value) != nil {
			return nil, fmt.Errorf("-p %s: the value must be a JSON %s", name, types[name])
		}
		values[name] = value
	}
	for _, parameter := range plan.Parameters {
		if _, set := values[parameter.Name]; parameter.Required && !set {
			return nil, fmt.Errorf("the plan %s needs -p %s=VALUE", plan.Name, parameter.Name)
		}
	}
	maps.Copy(values, apb.Variables(project, "openshift", spec.Name, plan.Name, string(uuid.NewUUID()), "test"))
	return values, nil
}

func (t *trial) run(ctx context.Context, actions ...string) error {
	_, err := t.kube.RbacV1().RoleBindings(t.project).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "bundle"},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "edit"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: "default"}},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	for _, action := range actions {
		if err := t.act(ctx, action); err != nil {
			return fmt.Errorf("%s failed: %w", action, err)
		}
		fmt.Fprintln(t.out, action, "succeeded")
	}
	return nil
}

func (t *trial) act(ctx context.Context, action string) error {
	extra, err := json.Marshal(t.variables)
	if err != nil {
		return err
	}
	own := func(name, field string) corev1.EnvVar {
		return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: field}}}
	}
	pods := t.kube.CoreV1().Pods(t.project)
	_, err = pods.Create(ctx, &corev1.Pod{
		// An administrator's own pod would otherwise get more rights than a sandbox has.
		ObjectMeta: metav1.ObjectMeta{Name: action, Annotations: map[string]string{"openshift.io/required-scc": "restricted-v2"}},
		Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{
			Name: "apb", Image: t.image,
			Args: []string{action, "--extra-vars", strings.ReplaceAll(string(extra), "$", "$$")}, // The kubelet expands $(NAME).
			Env:  []corev1.EnvVar{own("POD_NAME", "metadata.name"), own("POD_NAMESPACE", "metadata.namespace")},
		}}},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	if _, err := t.await(ctx, action, func(s corev1.ContainerState) bool { return s.Running != nil || s.Terminated != nil }); err != nil {
		return err
	}
	log, err := pods.GetLogs(action, &corev1.PodLogOptions{Follow: true}).Stream(ctx)
	if err != nil {
		return err
	}
	_, err = io.Copy(t.out, log)
	if err := errors.Join(err, log.Close()); err != nil {
		return err
	}
	state, err := t.await(ctx, action, func(s corev1.ContainerState) bool { return s.Terminated != nil })
	if err == nil && state.Terminated.ExitCode != 0 {
		err = fmt.Errorf("exit code %d. %s", state.Terminated.ExitCode, state.Terminated.Message)
	}
	return err
}

// await returns the container's state once it is as wanted, and fails if the container cannot start.
func (t *trial) await(ctx context.Context, name string, wanted func(corev1.ContainerState) bool) (state corev1.ContainerState, err error) {
	err = wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		pod, err := t.kube.CoreV1().Pods(t.project).Get(ctx, name, metav1.GetOptions{})
		if err != nil || len(pod.Status.ContainerStatuses) == 0 {
			return false, err
		}
		if state = pod.Status.ContainerStatuses[0].State; state.Waiting != nil && state.Waiting.Reason != "ContainerCreating" {
			return false, fmt.Errorf("%s: %s", state.Waiting.Reason, state.Waiting.Message)
		}
		return wanted(state), nil
	})
	return state, err
}
