package ownership

import (
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/cli-runtime/pkg/resource"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/scheme"
	"k8s.io/kubectl/pkg/util"

	"github.com/slipway-project/slipway/internal/kube/backoff"
)

// updateInPlace is kubectl's plain replace, except that a status written at the same moment does not fail it.
func updateInPlace(cmd *cobra.Command, replacements []replacement, dryRun bool, report func(runtime.Object) error) error {
	validation, err := cmdutil.GetValidationDirective(cmd)
	if err != nil {
		return err
	}
	var failures []error
	for _, r := range replacements {
		obj := r.next.Object.(*unstructured.Unstructured)
		if err := util.CreateOrUpdateAnnotation(cmdutil.GetFlagBool(cmd, cmdutil.ApplyAnnotationsFlag), obj, scheme.DefaultJSONEncoder()); err != nil {
			return err
		}
		server := resource.NewHelper(r.next.Client, r.next.Mapping).DryRun(dryRun).WithFieldValidation(validation).
			WithFieldManager(cmdutil.GetFlagString(cmd, "field-manager")).WithSubresource(cmdutil.GetFlagString(cmd, "subresource"))
		updated, err := overwrite(server, obj)
		if err == nil {
			err = report(updated)
		}
		if err != nil {
			failures = append(failures, cmdutil.AddSourceToErr("replacing", r.next.Source, err))
		}
	}
	return utilerrors.NewAggregate(failures)
}

// overwrite replaces whichever version is live, unless obj names the one that it is meant for.
func overwrite(server *resource.Helper, obj *unstructured.Unstructured) (updated runtime.Object, err error) {
	write := func() error {
		updated, err = server.Replace(obj.GetNamespace(), obj.GetName(), true, obj.DeepCopy())
		return err
	}
	if obj.GetResourceVersion() != "" {
		err = write()
	} else {
		err = backoff.OnConflict(write)
	}
	return updated, err
}
