package template

import (
	"context"
	"maps"
	"slices"

	templatev1 "github.com/openshift/api/template/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/slipway-project/slipway/internal/domain/binding"
	"github.com/slipway-project/slipway/internal/feature/brokers"
	"github.com/slipway-project/slipway/internal/feature/brokers/access"
	"github.com/slipway-project/slipway/internal/kube/backoff"
	"github.com/slipway-project/slipway/osb"
)

func onInstances(verb, project string) access.Act {
	return access.Act{Namespace: project, Verb: verb, Group: templatev1.GroupName, Resource: "templateinstances"}
}

// Provision makes a TemplateInstance for the requester. Repeating it makes what is still missing.
func (b Broker) Provision(ctx context.Context, req *osb.ProvisionRequest) (*osb.ProvisionResponse, error) {
	o, err := b.load(ctx, req.InstanceID)
	if err != nil {
		return nil, err
	}
	request, project := brokers.Digest(req.ServiceID, req.Context.Namespace, req.Parameters), req.Context.Namespace
	switch ready, _ := o.condition(templatev1.TemplateInstanceReady); {
	case o.stored() && o.Request != request:
		return nil, osb.ErrConflict.Describe("an instance with this id and other attributes exists")
	case o.Deleting:
		return nil, osb.ErrConcurrency.Describe("the instance is being deprovisioned")
	case ready:
		return &osb.ProvisionResponse{Exists: true}, nil
	case !req.AcceptsIncomplete:
		return nil, osb.ErrAsyncRequired.Describe("a template's objects take time to become ready")
	case project == "":
		return nil, osb.ErrBadRequest.Describe("the context needs a namespace")
	}
	template, values, err := b.choose(ctx, req)
	if err != nil {
		return nil, err
	}
	err = access.Require(ctx, b.Client, req.User,
		access.Act{Namespace: library, Verb: "get", Group: templatev1.GroupName, Resource: "templates", Name: template.Name},
		access.Act{Namespace: project, Verb: "create", Resource: "secrets"}, onInstances("create", project))
	if err == nil && !o.stored() {
		o.Project, o.Request = project, request
		err = b.save(ctx, o)
	}
	if err == nil {
		err = b.instantiate(ctx, o, template, values, req.User)
	}
	if o.instance == nil && backoff.Refused(err) && !apierrors.IsAlreadyExists(err) && o.stored() {
		// A refusal tells the platform that there is nothing to deprovision.
		refusal := osb.ErrBadRequest.Describe("%v", err)
		if err = b.forget(ctx, o); err == nil {
			err = refusal
		}
	}
	return &osb.ProvisionResponse{Progress: osb.Progress{Async: true, Operation: "provisioning"}}, err
}

// choose returns the template that a request is for, and the values of its parameters.
func (b Broker) choose(ctx context.Context, req *osb.ProvisionRequest) (*templatev1.Template, map[string][]byte, error) {
	templates, err := b.templates(ctx)
	if err != nil {
		return nil, nil, err
	}
	i := slices.IndexFunc(templates, func(t *templatev1.Template) bool { return string(t.UID) == req.ServiceID })
	if i < 0 || req.PlanID != req.ServiceID {
		return nil, nil, osb.ErrBadRequest.Describe("the broker offers no plan %q of a service %q", req.PlanID, req.ServiceID)
	}
	template, values := templates[i], map[string][]byte{}
	for _, name := range slices.Sorted(maps.Keys(req.Parameters)) {
		text, isText := req.Parameters[name].(string)
		switch {
		case !slices.ContainsFunc(template.Parameters, func(p templatev1.Parameter) bool { return p.Name == name }):
			return nil, nil, osb.ErrBadRequest.Describe("the template has no parameter %q", name)
		case !isText:
			return nil, nil, osb.ErrBadRequest.Describe("the parameter %q must be a string", name)
		}
		values[name] = []byte(text)
	}
	for _, p := range template.Parameters {
		if required(p) && len(values[p.Name]) == 0 {
			return nil, nil, osb.ErrBadRequest.Describe("the parameter %q is required", p.Name)
		}
	}
	return template, values, nil
}

func (b Broker) instantiate(ctx context.Context, o *order, template *templatev1.Template, values map[string][]byte, user *osb.User) error {
	key, own := o.key(), labels.Set{}
	if len(validation.IsValidLabelValue(o.id)) == 0 {
		own[binding.InstanceLabel] = o.id
	}

	if o.instance == nil {
		requester := &templatev1.TemplateInstanceRequester{Username: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]templatev1.ExtraValue{}}
		for name, values := range user.Extra {
			requester.Extra[name] = values
		}
		template.ManagedFields, template.ObjectLabels = nil, labels.Merge(template.ObjectLabels, own)
		delete(template.Annotations, corev1.LastAppliedConfigAnnotation)
		instance := &templatev1.TemplateInstance{
			ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Labels: labels.Merge(own, labels.Set{orderLabel: o.secret.Name})},
			Spec:       templatev1.TemplateInstanceSpec{Template: *template, Secret: &corev1.LocalObjectReference{Name: key.Name}, Requester: requester},
		}
		if err := b.Client.Create(ctx, instance); err != nil {
			return err
		}
		o.instance = instance
	}

	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Labels: own}, Data: values}
	if err := controllerutil.SetOwnerReference(o.instance, secret, b.Client.Scheme()); err != nil {
		return err
	}
	err := b.Client.Create(ctx, secret)
	if apierrors.IsAlreadyExists(err) {
		found := &corev1.Secret{}
		if b.Client.Get(ctx, key, found) == nil && len(found.OwnerReferences) > 0 && found.OwnerReferences[0].UID == o.instance.UID {
			return nil
		}
	}
	return err
}

// Update accepts only a request that changes nothing, because a template is instantiated once.
func (b Broker) Update(ctx context.Context, req *osb.UpdateRequest) (*osb.UpdateResponse, error) {
	switch o, err := b.load(ctx, req.InstanceID); {
	case err != nil:
		return nil, err
	case !o.stored():
		return nil, brokers.ErrNoInstance
	case req.PlanID != "" && req.PlanID != req.ServiceID, len(req.Parameters) > 0 && o.Request != brokers.Digest(req.ServiceID, o.Project, req.Parameters):
		return nil, osb.ErrBadRequest.Describe("an instance of a template cannot be changed; edit its objects, or order another")
	}
	return &osb.UpdateResponse{}, nil
}

// Deprovision deletes the TemplateInstance, and so all that it made.
func (b Broker) Deprovision(ctx context.Context, req *osb.DeleteRequest) (*osb.Progress, error) {
	o, err := b.load(ctx, req.InstanceID)
	switch {
	case err != nil:
		return nil, err
	case !o.stored():
		return nil, osb.ErrGone
	case o.instance == nil:
		return &osb.Progress{}, b.forget(ctx, o)
	case !req.AcceptsIncomplete:
		return nil, osb.ErrAsyncRequired.Describe("a template's objects take time to delete")
	}
	project := &corev1.Namespace{}
	err = b.Client.Get(ctx, client.ObjectKey{Name: o.Project}, project)
	// In a project that is being deleted nobody has rights any more.
	if err == nil && project.DeletionTimestamp == nil && o.instance.DeletionTimestamp == nil {
		err = access.Require(ctx, b.Client, req.User, onInstances("delete", o.Project))
	}
	if err == nil && !o.Deleting {
		o.Deleting = true
		err = b.save(ctx, o)
	}
	if err == nil {
		err = b.Client.Delete(ctx, o.instance, client.Preconditions{UID: &o.instance.UID}, client.PropagationPolicy(metav1.DeletePropagationForeground))
	}
	return &osb.Progress{Async: true, Operation: "deprovisioning"}, client.IgnoreNotFound(err)
}

// GetInstance is not offered.
func (Broker) GetInstance(context.Context, *osb.GetRequest) (*osb.Instance, error) {
	return nil, osb.ErrBadRequest.Describe("this broker's instances are not retrievable")
}

// LastOperation follows the conditions of the TemplateInstance.
func (b Broker) LastOperation(ctx context.Context, req *osb.LastOperationRequest) (*osb.LastOperation, error) {
	o, err := b.load(ctx, req.InstanceID)
	if err != nil {
		return nil, err
	}
	ready, progress := o.condition(templatev1.TemplateInstanceReady)
	failed, cause := o.condition(templatev1.TemplateInstanceInstantiateFailure)
	switch {
	case !o.stored(), req.BindingID != "" && !slices.Contains(o.Bindings, req.BindingID):
		return nil, osb.ErrGone
	case req.BindingID != "":
		return &osb.LastOperation{State: osb.Succeeded}, nil
	case o.Deleting && o.instance == nil:
		return &osb.LastOperation{State: osb.Succeeded}, b.forget(ctx, o)
	case o.Deleting:
		return &osb.LastOperation{State: osb.InProgress, Description: "deleting the template's objects"}, nil
	case o.instance == nil:
		return &osb.LastOperation{State: osb.Failed, Description: "the TemplateInstance was deleted"}, nil
	case failed:
		return &osb.LastOperation{State: osb.Failed, Description: cause}, nil
	case ready:
		return &osb.LastOperation{State: osb.Succeeded}, nil
	}
	return &osb.LastOperation{State: osb.InProgress, Description: progress}, nil
}
