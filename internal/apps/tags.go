package apps

import (
	"context"
	"fmt"

	imagev1 "github.com/openshift/api/image/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/apps/rollout"
)

// setTags carries out a tagImages hook. It acts as the namespace's deployer, so a hook reaches only
// the streams and images that a pod of that namespace could.
func (r *reconciler) setTags(ctx context.Context, namespace string, tags []*imagev1.ImageStreamTag) error {
	if len(tags) == 0 {
		return nil
	}
	config := rest.CopyConfig(r.config)
	config.Impersonate = rest.ImpersonationConfig{UserName: serviceaccount.MakeUsername(namespace, rollout.Deployer)}
	deployer, err := client.New(config, client.Options{Scheme: r.client.Scheme(), Mapper: r.client.RESTMapper()})
	if err != nil {
		return fmt.Errorf("acting as %s: %w", config.Impersonate.UserName, err)
	}
	for _, tag := range tags {
		err := deployer.Update(ctx, tag.DeepCopy())
		if apierrors.IsNotFound(err) {
			err = deployer.Create(ctx, tag.DeepCopy())
		}
		if err != nil {
			return fmt.Errorf("tagging %s/%s: %w", tag.Namespace, tag.Name, err)
		}
	}
	return nil
}
