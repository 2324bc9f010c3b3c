package builds

import (
	"context"
	"crypto/subtle"
	"fmt"
	"io"
	"net/http"
	"slices"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/warning"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/builds/buildspec"
	"github.com/slipway-project/slipway/internal/feature/builds/webhook"
)

const maxWebhookBody = 8 << 20

// webhook serves buildconfigs/NAME/webhooks/SECRET/TYPE.
func (a *api) webhook(ctx context.Context, name string, _ http.ResponseWriter, r *http.Request, responder rest.Responder) error {
	info, _ := request.RequestInfoFrom(ctx)
	if len(info.Parts) != 5 || webhook.Types[info.Parts[4]] == "" {
		return apierrors.NewBadRequest("a webhook's address ends in /webhooks/SECRET/TYPE, where TYPE is github, gitlab, bitbucket or generic")
	}
	secret, kind := info.Parts[3], webhook.Types[info.Parts[4]]

	// A stranger learns nothing of which configs and triggers there are.
	config, err := a.configs.Read(ctx, name)
	var hook *buildv1.WebHookTrigger
	if err == nil {
		hook, err = a.findWebhook(ctx, config, kind, secret)
	}
	if client.IgnoreNotFound(err) != nil {
		return err
	} else if hook == nil {
		return apierrors.NewUnauthorized(fmt.Sprintf("the webhook %q for %q did not accept your secret", info.Parts[4], name))
	}

	event, err := readEvent(kind, r)
	if err != nil {
		return err
	}
	if event.Warning != "" {
		warning.AddWarning(ctx, "", event.Warning)
	}
	if len(event.Env) > 0 && !hook.AllowEnv {
		warning.AddWarning(ctx, "", "env was not used, since the trigger does not have allowEnv")
	}

	wanted := event.Request(kind, config.Spec.Source.Git, hook.AllowEnv)
	if wanted == nil {
		responder.Object(http.StatusOK, &metav1.Status{
			Status: metav1.StatusSuccess, Code: http.StatusOK, Message: "no build was started, since the config's branch has not moved",
		})
		return nil
	}
	build, err := a.starter.start(ctx, config, a.starter.requested(wanted, ""))
	if err != nil {
		return err
	}

	responder.Object(http.StatusOK, build)
	return nil
}

func readEvent(kind buildv1.BuildTriggerType, r *http.Request) (webhook.Event, error) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxWebhookBody+1))
	if len(body) > maxWebhookBody {
		return webhook.Event{}, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("a webhook's body may have at most %d MiB", maxWebhookBody>>20))
	}

	var event webhook.Event
	if err == nil {
		event, err = webhook.Parse(kind, r.Header, body)
	}
	if err != nil {
		return event, apierrors.NewBadRequest(err.Error())
	}
	return event, nil
}

// findWebhook returns the trigger of a kind that has a secret, or nil.
func (a *api) findWebhook(ctx context.Context, config *buildv1.BuildConfig, kind buildv1.BuildTriggerType, secret string) (*buildv1.WebHookTrigger, error) {
	for _, trigger := range config.Spec.Triggers {
		hook := buildspec.Webhook(trigger)
		if trigger.Type != kind || hook == nil {
			continue
		}

		var stored corev1.Secret
		if ref := hook.SecretReference; ref != nil {
			if err := a.starter.live.Get(ctx, client.ObjectKey{Namespace: config.Namespace, Name: ref.Name}, &stored); client.IgnoreNotFound(err) != nil {
				return nil, err
			}
		}

		matches := func(known []byte) bool {
			return len(known) > 0 && subtle.ConstantTimeCompare(known, []byte(secret)) == 1
		}
		if slices.ContainsFunc([][]byte{[]byte(hook.Secret), stored.Data[buildv1.WebHookSecretKey]}, matches) {
			return hook, nil
		}
	}
	return nil, nil
}
