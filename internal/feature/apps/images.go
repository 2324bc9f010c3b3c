package apps

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "github.com/openshift/api/apps/v1"
	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/image/imageutil"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/apps/configs"
	"github.com/slipway-project/slipway/internal/feature/apps/rollout"
)

// sharedImages is the project whose images everyone may use.
const sharedImages = "openshift"

// resolveImages returns what the tags of a config's triggers point to, for those that exist.
func resolveImages(ctx context.Context, reader client.Reader, dc *appsv1.DeploymentConfig) (map[configs.Tag]string, error) {
	images := map[configs.Tag]string{}
	for _, trigger := range configs.ImageTriggers(dc) {
		tag, stream := configs.TagOf(dc, trigger.From), &imagev1.ImageStream{}
		key := streamOf(tag)
		if err := reader.Get(ctx, key, stream); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading image stream %s: %w", key, err)
		}
		_, name := tag.Split()
		if image, ok := imageutil.ResolveLatestTaggedImage(stream, name); ok {
			images[tag] = image
		}
	}
	return images, nil
}

func streamOf(tag configs.Tag) client.ObjectKey {
	name, _ := tag.Split()
	return client.ObjectKey{Namespace: tag.Namespace, Name: name}
}

// checkTriggers keeps a new trigger from showing what is in a project that neither its author nor
// its pods may look into. Old is nil for a new config.
func (s strategy) checkTriggers(ctx context.Context, dc, old *appsv1.DeploymentConfig) field.ErrorList {
	var errs field.ErrorList
	for i, t := range dc.Spec.Triggers {
		if t.Type != appsv1.DeploymentTriggerOnImageChange {
			continue
		}
		tag := configs.TagOf(dc, t.ImageChangeParams.From)
		known := old != nil && slices.ContainsFunc(configs.ImageTriggers(old), func(o *configs.ImageTrigger) bool { return configs.TagOf(old, o.From) == tag })
		if known || tag.Namespace == dc.Namespace || tag.Namespace == sharedImages {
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

func (s strategy) mayFollow(ctx context.Context, tag configs.Tag, namespace, account string) (bool, error) {
	author, _ := request.UserFrom(ctx)
	for _, access := range []authorizer.AttributesRecord{
		{User: author, Resource: "imagestreamtags", Name: tag.Name},
		{User: serviceaccount.UserInfo(namespace, account, ""), Resource: "imagestreams", Subresource: "layers", Name: streamOf(tag).Name},
	} {
		access.ResourceRequest, access.Verb, access.APIGroup, access.Namespace = true, "get", imagev1.GroupName, tag.Namespace
		if decision, _, err := s.authorizer.Authorize(ctx, access); err != nil || decision == authorizer.DecisionAllow {
			return err == nil, err
		}
	}
	return false, nil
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
