package sandbox

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"golang.org/x/net/http/httpproxy"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/hostproxy"
	"github.com/slipway-project/slipway/internal/domain/project"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/config"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/record"
)

const (
	// VarsName is the Secret in a sandbox that holds the extra-vars, under VarsKey. They reach the
	// container's arguments from there, so they are neither in the pod's spec nor rewritten by the kubelet.
	VarsName, VarsKey = "bundle-extra-vars", "BUNDLE_EXTRA_VARS"
	// StateName is the ConfigMap in a sandbox that holds the state of earlier actions.
	StateName = "bundle-state"

	statePath  = "/etc/apb/state"
	pullerRole = "system:image-puller"
)

// A Job is what a sandbox is to run.
type Job struct {
	Instance  *record.Instance
	Action    record.Action
	ExtraVars []byte
	Project   ProjectPhase
	Config    *config.Config
}

// A blueprint collects a sandbox's objects. Whatever the pod needs comes before it.
type blueprint struct {
	Job
	labels  map[string]string
	objects []client.Object
	pod     *corev1.Pod
}

func (b *blueprint) meta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels.Merge(b.labels, nil)}
}

func (b *blueprint) add(objects ...client.Object) { b.objects = append(b.objects, objects...) }

// Build makes the instance's sandbox. It can be repeated, and the pod is made only once all else is there.
func (s Sandboxes) Build(ctx context.Context, job Job) error {
	inst, box := job.Instance, job.Instance.Sandbox
	b := &blueprint{Job: job, labels: labels.Merge(s.labels(inst), labels.Set{
		"bundle-fqname": inst.Bundle.Class, "bundle-action": string(job.Action), podLabel: box.Pod,
	})}
	namespace := &corev1.Namespace{ObjectMeta: b.meta("", box.Namespace)}
	namespace.Labels["pod-security.kubernetes.io/enforce"] = "baseline"
	namespace.Labels[project.Label] = project.Sandbox

	b.pod = b.barePod()
	b.add(&corev1.ServiceAccount{ObjectMeta: b.meta(box.Namespace, box.Pod)},
		b.binding(box.Namespace, box.Pod, job.Config.Sandbox.Role),
		&corev1.Secret{ObjectMeta: b.meta(box.Namespace, VarsName), Data: map[string][]byte{VarsKey: job.ExtraVars}})
	if box.ImageProject != "" {
		b.add(b.binding(box.ImageProject, box.Pod+"-pull", pullerRole))
	}
	if len(inst.State) > 0 {
		b.add(&corev1.ConfigMap{ObjectMeta: b.meta(box.Namespace, StateName), Data: inst.State})
		b.mount(statePath, corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: StateName}}})
		b.setenv("BUNDLE_STATE_LOCATION", statePath)
	}

	for _, step := range []func(context.Context, *blueprint) error{s.addSecrets, s.addLogin, s.addProjectAccess} {
		if err := step(ctx, b); err != nil {
			return err
		}
	}

	if err := s.claim(ctx, namespace); err != nil {
		return err
	}
	for _, obj := range append(b.objects, b.pod) {
		if err := s.Client.Create(ctx, obj); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return nil
}

// claim creates a sandbox's namespace, or makes sure that the one of its name is that sandbox's.
func (s Sandboxes) claim(ctx context.Context, namespace *corev1.Namespace) error {
	if err := s.Client.Create(ctx, namespace); !apierrors.IsAlreadyExists(err) {
		return err
	}
	found := &corev1.Namespace{}
	err := s.Client.Get(ctx, client.ObjectKeyFromObject(namespace), found)
	if err == nil && found.Labels[podLabel] != namespace.Labels[podLabel] {
		return apierrors.NewAlreadyExists(corev1.Resource("namespaces"), namespace.Name)
	}
	return err
}

func account(box *record.Sandbox) []rbacv1.Subject {
	return []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: box.Namespace, Name: box.Pod}}
}

func clusterRole(name string) rbacv1.RoleRef {
	return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name}
}

func (b *blueprint) binding(namespace, name, role string) *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{ObjectMeta: b.meta(namespace, name), RoleRef: clusterRole(role), Subjects: account(b.Instance.Sandbox)}
}

func (b *blueprint) barePod() *corev1.Pod {
	box := b.Instance.Sandbox
	field := func(path string) *corev1.EnvVarSource {
		return &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}
	}
	vars := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: VarsName}, Key: VarsKey}
	env := []corev1.EnvVar{
		{Name: "POD_NAME", ValueFrom: field("metadata.name")},
		{Name: "POD_NAMESPACE", ValueFrom: field("metadata.namespace")},
		{Name: VarsKey, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: vars}},
	}
	env = append(env, proxyVariables()...)

	return &corev1.Pod{ObjectMeta: b.meta(box.Namespace, box.Pod), Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, ServiceAccountName: box.Pod, TerminationGracePeriodSeconds: new(int64(1)),
		// The deadline holds while the broker is down, too.
		ActiveDeadlineSeconds: new(int64(b.Config.Sandbox.ActionTimeout.Seconds())),
		Containers: []corev1.Container{{
			Name: container, Image: b.Instance.Bundle.Image, ImagePullPolicy: b.Config.Sandbox.PullPolicy,
			Args: []string{string(b.Action), "--extra-vars", "$(" + VarsKey + ")"}, Env: env,
		}},
	}}
}

// proxyVariables name the platform's proxy. A bundle may show its environment to any tenant, so it gets no login.
func proxyVariables() (env []corev1.EnvVar) {
	proxy := httpproxy.FromEnvironment()
	if proxy.HTTPProxy == "" && proxy.HTTPSProxy == "" {
		return nil
	}

	for _, v := range []corev1.EnvVar{
		{Name: "HTTP_PROXY", Value: hostproxy.WithoutLogin(proxy.HTTPProxy)},
		{Name: "HTTPS_PROXY", Value: hostproxy.WithoutLogin(proxy.HTTPSProxy)},
		{Name: "NO_PROXY", Value: strings.TrimPrefix(proxy.NoProxy+",kubernetes.default,.svc", ",")},
	} {
		env = append(env, v, corev1.EnvVar{Name: strings.ToLower(v.Name), Value: v.Value})
	}
	return env
}

func (b *blueprint) setenv(name, value string) {
	c := &b.pod.Spec.Containers[0]
	c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: value})
}

func (b *blueprint) mount(path string, source corev1.VolumeSource) {
	spec := &b.pod.Spec
	name := fmt.Sprint("volume-", len(spec.Volumes))
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path, ReadOnly: true})
}

func (s Sandboxes) addSecrets(ctx context.Context, b *blueprint) error {
	for _, name := range b.Config.SecretsOf(b.Instance.Bundle.Class) {
		data, err := s.Settings.Secret(ctx, name)
		if err != nil {
			return err
		}
		b.add(&corev1.Secret{ObjectMeta: b.meta(b.pod.Namespace, name), Data: data})
		b.mount("/etc/apb-secrets/apb-"+name, corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name}})
	}
	return nil
}

// addLogin lets the node pull from a registry that the broker logs in to.
func (s Sandboxes) addLogin(ctx context.Context, b *blueprint) error {
	registry := b.Config.Registry(b.Instance.Bundle.Registry)
	if registry == nil || registry.Type == config.ImageStreams {
		return nil
	}
	login, err := s.Settings.Login(ctx, registry)
	user, password := login.Basic()
	if err != nil || password == "" {
		return err
	}
	image, err := name.ParseReference(b.Instance.Bundle.Image)
	if err != nil {
		return err
	}
	entry := map[string]string{"auth": base64.StdEncoding.EncodeToString([]byte(user + ":" + password))}
	data, err := json.Marshal(map[string]any{"auths": map[string]any{image.Context().RegistryStr(): entry}})
	secret := &corev1.Secret{
		ObjectMeta: b.meta(b.pod.Namespace, "bundle-registry"), Type: corev1.SecretTypeDockerConfigJson,
		Data: map[string][]byte{corev1.DockerConfigJsonKey: data},
	}
	b.add(secret)
	b.pod.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: secret.Name}}
	return err
}

// addProjectAccess gives the sandbox its role in the project, and lets it reach the pods that policies there
// isolate. A policy for all pods would isolate the others.
func (s Sandboxes) addProjectAccess(ctx context.Context, b *blueprint) error {
	inst, box := b.Instance, b.Instance.Sandbox
	switch b.Project {
	case Gone:
		return nil
	case Terminating:
		return s.setCleaner(ctx, inst, account(box))
	}
	if err := s.KeepCleaner(ctx, inst, b.Config.Sandbox.Role); err != nil {
		return err
	}
	b.add(b.binding(box.Project, box.Pod, b.Config.Sandbox.Role))

	policies := &networkingv1.NetworkPolicyList{}
	if err := s.Client.List(ctx, policies, client.InNamespace(box.Project)); err != nil {
		return err
	}

	var opened []string
	for _, p := range policies.Items {
		pods, name := p.Spec.PodSelector.String(), box.Pod
		if p.Labels[podLabel] != "" || !slices.Contains(p.Spec.PolicyTypes, networkingv1.PolicyTypeIngress) || slices.Contains(opened, pods) {
			continue
		}
		if opened = append(opened, pods); len(opened) > 1 {
			name = fmt.Sprint(name, "-", len(opened))
		}
		sandbox := &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: box.Namespace}}
		b.add(&networkingv1.NetworkPolicy{ObjectMeta: b.meta(box.Project, name), Spec: networkingv1.NetworkPolicySpec{
			PodSelector: p.Spec.PodSelector,
			Ingress:     []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{{NamespaceSelector: sandbox}}}},
		}})
	}
	return nil
}
