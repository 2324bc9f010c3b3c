package platform

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/openapi"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

const (
	probePath   = "/webhooks/probe"
	probeAnswer = "the platform's webhooks answer"
)

var probeWebhook = admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
	return admission.Denied(probeAnswer)
})

func (e *Env) kubeReady(ctx context.Context) error {
	return e.Kube.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
}

// apisAnswer checks that kube-apiserver passes requests for each group on to the platform.
func (e *Env) apisAnswer(ctx context.Context) error {
	for _, g := range e.contents.Groups {
		request := e.Kube.Discovery().RESTClient().Get().AbsPath("/apis", g.Version.String()).MaxRetries(0)
		if err := request.Do(ctx).Error(); err != nil {
			return fmt.Errorf("%s does not answer through kube-apiserver: %w", g.Version, err)
		}
	}
	return nil
}

// apisListed checks that clients can find each group in discovery.
func (e *Env) apisListed(ctx context.Context) error {
	finder, err := discovery.NewDiscoveryClientForConfigAndClient(e.Config, e.http)
	if err != nil {
		return err
	}
	_, resources, _, err := finder.GroupsAndMaybeResourcesWithContext(ctx)
	if err != nil {
		return fmt.Errorf("reading discovery: %w", err)
	}
	for _, g := range e.contents.Groups {
		if list := resources[g.Version]; list == nil || len(list.APIResources) == 0 {
			return fmt.Errorf("%s is not in discovery yet", g.Version)
		}
	}
	return nil
}

// described fails until clients have once been able to find each group in OpenAPI. kube-apiserver
// takes a second over that, in which the rest of the start goes on.
func (p *platform) described(ctx context.Context) error {
	if p.inOpenAPI.Load() {
		return nil
	}
	schemas, err := openapi.NewClientWithContext(p.env.Kube.Discovery().RESTClient()).PathsWithContext(ctx)
	if err != nil {
		return fmt.Errorf("reading the OpenAPI index: %w", err)
	}
	for _, g := range p.env.contents.Groups {
		if schemas[path.Join("apis", g.Version.String())] == nil {
			return fmt.Errorf("%s is not in OpenAPI yet", g.Version)
		}
	}
	p.inOpenAPI.Store(true)
	return nil
}

// webhooksAnswer has kube-apiserver call the probe webhook, whose refusal is the proof.
func (e *Env) webhooksAnswer(ctx context.Context) error {
	probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: e.Namespace, Name: "probe", Labels: map[string]string{"slipway.internal/probe": "true"},
	}}
	switch err := e.Client.Create(ctx, probe, client.DryRunAll); {
	case err == nil:
		return errors.New("kube-apiserver does not know the platform's webhooks yet")
	case !strings.Contains(err.Error(), probeAnswer):
		return fmt.Errorf("kube-apiserver cannot reach the platform's webhooks: %w", err)
	}
	return nil
}

// await returns once check passes. Meanwhile its failure is the reason for not being ready.
func (p *platform) await(ctx context.Context, check func(context.Context) error) error {
	logged := time.Now()
	for delay := 20 * time.Millisecond; ; delay = min(delay*5/4, 500*time.Millisecond) {
		attempt, cancel := context.WithTimeout(ctx, 15*time.Second)
		err := check(attempt)
		cancel()
		if err == nil {
			return nil
		}
		p.starting.Store(&err)
		if time.Since(logged) > 5*time.Second {
			logged = time.Now()
			klog.FromContext(ctx).Info("Still starting", "reason", err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(delay):
		}
	}
}

// ready is the "platform" check of /readyz. /readyz/platform gives its reason.
func (p *platform) ready(ctx context.Context) error {
	if reason := p.starting.Load(); reason != nil {
		return *reason
	}
	return errors.Join(p.env.apisAnswer(ctx), p.described(ctx), p.env.controllers.synced(ctx), p.env.health(ctx))
}

// discoverable tells the supervisor of a stage on the way to being ready.
func (p *platform) discoverable(w http.ResponseWriter, _ *http.Request) {
	if !p.discovered.Load() {
		http.Error(w, "the platform's APIs are not in discovery yet", http.StatusServiceUnavailable)
	}
}
