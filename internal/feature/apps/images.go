package apps

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "github.com/openshift/api/apps/v1"
	imagev1 "github.com/openshift/api/image/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/apps/configs"
	"github.com/slipway-project/slipway/internal/feature/apps/rollout"
	"github.com/slipway-project/slipway/internal/kube/authz"
)

// resolveImages returns what the tags of a config's triggers point to. One that has no image gives "".
func resolveImages(ctx context.Context, resolver imagestream.Resolver, dc *appsv1.DeploymentConfig) (map[imagestream.Tag]string, error) {
	images := map[imagestream.Tag]string{}
	for _, trigger := range configs.ImageTriggers(dc) {
		tag := imagestream.TagOf(dc.Namespace, trigger.From)
		image, err := resolver.Image(ctx, tag)
		if err != nil {
			return nil, err
		}
		images[tag] = image
	}
	return images, nil
}

// checkTriggers keeps a new trigger from showing what is in a project that neither its author nor
// its pods may look into. Old is nil for a new config.
func (s strategy) checkTriggers(ctx context.Context, dc, old *appsv1.DeploymentConfig) field.ErrorList {
	var errs field.ErrorList
	for i, t := range dc.Spec.Triggers {
		if t.Type != appsv1.DeploymentTriggerOnImageChange {
			continue
		}
		tag := imagestream.TagOf(dc.Namespace, t.ImageChangeParams.From)
		known := old != nil && slices.ContainsFunc(configs.ImageTriggers(old), func(o *configs.ImageTrigger) bool { return imagestream.TagOf(old.Namespace, o.From) == tag })
		if known {
			continue
		}

		path := field.NewPath("spec", "triggers").Index(i).Child("imageChangeParams", "from")
		account := cmp.Or(dc.Spec.Template.Spec.ServiceAccountName, "default")
		switch allowed, err := s.mayFollow(ctx, tag, dc.Namespace, account); {
		case err != nil:
			errs = append(errs, field.InternalError(path, err))
		case !allowed:
			errs = append(errs, field.Forbidden(path, fmt.Sprintf("neither you nor service account %q may use the images of project %q; "+
				"its admin can run: oc policy add-role-to-user system:image-puller %s -n %[2]s", account, tag.Namespace, serviceaccount.MakeUsername(dc.Namespace, account))))
		}
	}
	return errs
}

func (s strategy) mayFollow(ctx context.Context, tag imagestream.Tag, namespace, account string) (bool, error) {
	err := imagestream.Resolver{Authorizer: s.authorizer}.CheckPull(ctx, authz.ServiceAccount(namespace, account), namespace, tag.Stream())
	if !apierrors.IsForbidden(err) {
		return err == nil, err
	}

	author, _ := request.UserFrom(ctx)
	read := authz.Act{Verb: "get", Group: imagev1.GroupName, Resource: "imagestreamtags", Namespace: tag.Namespace, Name: tag.Name}
	return authz.Allowed(ctx, s.authorizer, author, read)
}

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
