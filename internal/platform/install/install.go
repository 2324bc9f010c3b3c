package install

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/apply"
)

// Request describes an installation in pods.
type Request struct {
	Contents Contents
	Image    string
	// Values, if nil, are those of the last installation.
	Values *Values
	// Timeout bounds the wait for health.
	Timeout time.Duration
	// Say is told of each step.
	Say func(string)
}

// Install installs or upgrades the platform, and returns once it is healthy.
func (c *Cluster) Install(ctx context.Context, r Request) error {
	r.Say("Checking the cluster")
	if err := c.checkManageable(ctx); err != nil {
		return err
	}
	values, err := c.values(ctx, r.Values)
	if err != nil {
		return err
	}
	plan, err := Plan(r.Contents, r.Image, values)
	if err != nil {
		return err
	}
	if err := c.preflight(ctx, plan, values.Registry.Storage); err != nil {
		return err
	}

	r.Say(fmt.Sprintf("Applying %d objects", len(plan)))
	if err := c.restoreGuards(ctx); err != nil {
		return err
	}
	// The claim goes first: if the cluster refuses a change to it, the values that asked for it must not be saved.
	first := slices.DeleteFunc(slices.Clone(plan), func(obj Object) bool { return obj.GetKind() != "Namespace" && obj.GetName() != dataClaim })
	for _, objects := range [][]Object{first, Only(plan, Definitions, Roles, Support, Registration)} {
		if err := c.Apply(ctx, objects); err != nil {
			return err
		}
	}
	r.Say("Waiting for the platform")
	if err := c.awaitHealth(ctx, r.Timeout, r.Say); err != nil {
		return err
	}
	if err := c.restoreOwners(ctx); err != nil {
		return err
	}
	if err := c.Apply(ctx, Only(plan, Content)); err != nil {
		return err
	}
	if r.Values != nil {
		if err := c.applySettings(ctx, plan, values); err != nil {
			return err
		}
	}
	return c.Prune(ctx, plan)
}

func (c *Cluster) values(ctx context.Context, given *Values) (Values, error) {
	if given != nil {
		return *given, nil
	}
	saved, err := c.kube.CoreV1().ConfigMaps(Namespace).Get(ctx, valuesName, metav1.GetOptions{})
	if err != nil {
		return Values{}, client.IgnoreNotFound(err)
	}
	values, err := ParseValues([]byte(saved.Data[valuesKey]))
	if err != nil {
		return values, fmt.Errorf("the values of the last installation cannot be used, so pass a values file: %w", err)
	}
	return values, nil
}

// applySettings reaches the create-only objects that existed already.
func (c *Cluster) applySettings(ctx context.Context, plan []Object, values Values) error {
	for _, s := range values.settings() {
		target := plan[slices.IndexFunc(plan, s.concerns)]
		err := apply.Each(ctx, []Object{target}, "setting "+s.value+" in", func(ctx context.Context, obj Object) error {
			found, err := c.live(ctx, obj)
			if err != nil {
				return err
			}
			before := found.DeepCopy()
			if err := s.set(found); err != nil || reflect.DeepEqual(found, before) {
				return err
			}
			return c.client.Update(ctx, found, client.FieldOwner(c.owner))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// restoreGuards undoes what uninstalling did to records. It is needed only when
// their policy is absent, which is also the only time that it is allowed.
func (c *Cluster) restoreGuards(ctx context.Context) error {
	_, err := c.kube.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings().Get(ctx, "slipway-records", metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return err
	}
	return c.setGuards(ctx, true)
}
