package console

import (
	"cmp"
	"io"
	"net/url"
	"slices"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/console/topology"
)

const (
	// shownBuilds bounds the history on the page of all builds.
	shownBuilds = 50
	webhookRole = "system:webhook"
)

var strangers = rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: user.AllUnauthenticated}

func (v *visit) buildsPage() error {
	var configs buildv1.BuildConfigList
	var builds buildv1.BuildList
	if err := v.list(&configs, &builds); err != nil {
		return err
	}

	var data struct {
		Configs []topology.BuildConfig
		Builds  []*buildv1.Build
	}
	data.Configs = topology.WithBuilds(configs.Items, builds.Items)
	for i := range min(len(builds.Items), shownBuilds) {
		data.Builds = append(data.Builds, &builds.Items[i])
	}
	return v.show("builds", "Builds", data)
}

// A webhook is the address that a Git host calls.
type webhook struct{ Type, URL, Problem string }

func (v *visit) buildConfigPage() error {
	var config buildv1.BuildConfig
	if err := v.get(v.name, &config); err != nil {
		return err
	}
	project, apps, err := v.survey()
	if err != nil {
		return err
	}

	data := struct {
		topology.BuildConfig
		Apps     []*topology.App
		Webhooks []webhook
		Revealed bool
		// Open is true if it is known that callers who have not logged in may use the project's webhooks.
		Open bool
	}{BuildConfig: topology.WithBuilds([]buildv1.BuildConfig{config}, slices.Clone(project.Builds.Items))[0], Revealed: v.r.Form.Has("webhooks")}
	data.Apps = slices.DeleteFunc(apps, func(a *topology.App) bool {
		return !slices.ContainsFunc(a.Builds, func(c topology.BuildConfig) bool { return c.Name == v.name })
	})

	for _, t := range config.Spec.Triggers {
		if hook := cmp.Or(t.GitHubWebHook, t.GitLabWebHook, t.BitbucketWebHook, t.GenericWebHook); hook != nil {
			shown := webhook{Type: string(t.Type)}
			if data.Revealed {
				shown = v.webhook(t.Type, hook)
			}
			data.Webhooks = append(data.Webhooks, shown)
		}
	}

	if v.requireAbility("see-members") == nil {
		grants, err := v.grants()
		if err != nil {
			return err
		}
		data.Open = slices.ContainsFunc(grants, func(g grant) bool { return g.Role == webhookRole && g.Subject == strangers })
	}
	return v.show("buildconfig", v.name, data)
}

// openWebhooks lets in a Git host, which knows a webhook's secret address but has no token.
func (v *visit) openWebhooks() error { return v.grant(webhookRole, strangers) }

func (v *visit) webhook(kind buildv1.BuildTriggerType, hook *buildv1.WebHookTrigger) webhook {
	key := hook.Secret // Most published configs use it.
	if hook.SecretReference != nil {
		secret := &corev1.Secret{}
		if err := v.get(hook.SecretReference.Name, secret); err != nil {
			return webhook{Type: string(kind), Problem: err.Error()}
		}
		key = string(secret.Data[buildv1.WebHookSecretKey])
	}

	address := v.apiPath(buildv1.GroupVersion, "buildconfigs", "webhooks") + "/" + url.PathEscape(key) + "/" + strings.ToLower(string(kind))
	return webhook{Type: string(kind), URL: cmp.Or(v.APIURL(v.ctx()), "https://API-SERVER") + address}
}

func (v *visit) startBuild() error {
	request, build := &buildv1.BuildRequest{}, &buildv1.Build{}
	request.SetGroupVersionKind(buildv1.GroupVersion.WithKind("BuildRequest"))
	request.Name, request.TriggeredBy = v.name, []buildv1.BuildTriggerCause{{Message: "Manually triggered"}}
	if err := v.post(v.apiPath(buildv1.GroupVersion, "buildconfigs", "instantiate"), request, build); err != nil {
		return err
	}
	return v.goTo(v.base(), "builds", build.Name)
}

func (v *visit) buildPage() error {
	build := &buildv1.Build{}
	if err := v.get(v.name, build); err != nil {
		return err
	}
	events, err := v.events(build)
	if err != nil {
		return err
	}
	return v.show("build", v.name, struct {
		*buildv1.Build
		State  topology.State
		Events []corev1.Event
	}{build, topology.BuildState(build), events})
}

func (v *visit) buildLog() (io.ReadCloser, error) {
	return v.api().Get().AbsPath(v.apiPath(buildv1.GroupVersion, "builds", "log")).Param("follow", "true").Stream(v.ctx())
}

func (v *visit) cancelBuild() error {
	return client.IgnoreNotFound(change(v, v.name, &buildv1.Build{}, func(build *buildv1.Build) error {
		if !topology.BuildState(build).IsBusy() {
			return badRequest("The build has ended already.")
		}
		build.Status.Cancelled = true
		return nil
	}))
}
