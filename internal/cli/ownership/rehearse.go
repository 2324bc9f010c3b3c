package ownership

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/cli-runtime/pkg/resource"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
)

// rehearse has the server go through each deletion and creation of a forced replace, as dry runs.
func rehearse(cmd *cobra.Command, replacements []replacement) error {
	validation, err := cmdutil.GetValidationDirective(cmd)
	if err != nil {
		return err
	}
	var refusals []error
	var newNamespaces []string
	for _, r := range replacements {
		// The server cannot judge an object whose namespace is yet to be made, and no old object is at stake.
		if slices.Contains(newNamespaces, r.next.Namespace) {
			continue
		}
		if r.old == nil && r.next.Mapping.Resource.GroupResource().String() == "namespaces" {
			newNamespaces = append(newNamespaces, r.next.Name)
		}
		if err := r.rehearse(validation); err != nil {
			refusals = append(refusals, cmdutil.AddSourceToErr("checking", r.next.Source, err))
		}
	}
	return utilerrors.NewAggregate(refusals)
}

func (r replacement) rehearse(validation string) error {
	next := r.next
	server := resource.NewHelper(next.Client, next.Mapping).DryRun(true).WithFieldValidation(validation)
	_, err := server.Create(next.Namespace, true, next.Object.DeepCopyObject())
	switch {
	case r.old == nil:
		return err
	case apierrors.IsAlreadyExists(err):
		// The name is the last thing that the server checks.
	case mayBeHeldByOld(err):
		// An update is charged only for what it adds to the old object.
		update := next.Object.DeepCopyObject().(*unstructured.Unstructured)
		update.SetUID("")
		update.SetResourceVersion("")
		if _, updateErr := overwrite(server, update); updateErr != nil {
			return fmt.Errorf("%w; nor would it do as an update: %w", err, updateErr)
		}
	case err != nil:
		return err
	}
	_, err = server.DeleteWithOptions(next.Namespace, next.Name, &metav1.DeleteOptions{})
	return err
}

// mayBeHeldByOld reports whether a refusal is for something that deleting the old object could free: quota, an address or a port.
func mayBeHeldByOld(err error) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && (apierrors.IsForbidden(err) && strings.Contains(refusal.ErrStatus.Message, "exceeded quota") ||
		apierrors.IsInvalid(err) && strings.Contains(refusal.ErrStatus.Message, "already allocated"))
}
