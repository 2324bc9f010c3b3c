package deployconfig

import (
	"cmp"
	"context"
	"strings"
	"text/tabwriter"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/describe"
	"k8s.io/kubectl/pkg/scheme"

	"github.com/slipway-project/slipway/internal/feature/apps/rollout"
	"github.com/slipway-project/slipway/internal/kube/backoff"
)

// GetHistory is behind `rollout history -o`.
func (c *configs) GetHistory(namespace, name string) (map[int64]runtime.Object, error) {
	_, history, err := c.load(context.Background(), namespace, name)
	revisions := map[int64]runtime.Object{}
	for _, r := range history {
		r.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ReplicationController"))
		revisions[r.Number] = r.ReplicationController
	}
	return revisions, err
}

// ViewHistory is behind `rollout history`.
func (c *configs) ViewHistory(namespace, name string, number int64) (string, error) {
	_, history, err := c.load(context.Background(), namespace, name)
	switch {
	case err != nil:
		return "", err
	case number > 0:
		revision, err := find(history, number)
		if err != nil {
			return "", err
		}
		return aligned(func(w describe.PrefixWriter) { describe.DescribePodTemplate(revision.Spec.Template, w) }), nil
	case len(history) == 0:
		return "No rollout history found.", nil
	}
	return aligned(func(w describe.PrefixWriter) {
		w.Write(0, "REVISION\tSTATUS\tCAUSE\n")
		for _, r := range history {
			w.Write(0, "%d\t%s\t%s\n", r.Number, r.Phase(), cause(r))
		}
	}), nil
}

// cause is why a rollout started, or why it failed.
func cause(r *rollout.Revision) string {
	return cmp.Or(appsutil.DeploymentStatusReasonFor(r.ReplicationController), "<unknown>")
}

func aligned(write func(describe.PrefixWriter)) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 8, 2, ' ', 0)
	write(describe.NewPrefixWriter(table))
	_ = table.Flush() // A strings.Builder does not fail.
	return text.String()
}

// Rollback is behind `rollout undo`.
func (c *configs) Rollback(obj runtime.Object, annotations map[string]string, revision int64, dryRun cmdutil.DryRunStrategy) (string, error) {
	ctx, dc := context.Background(), obj.(*appsv1.DeploymentConfig)
	if dc.Spec.Paused {
		return "", errPaused(dc)
	}
	request := &appsv1.DeploymentConfigRollback{
		Name: dc.Name, UpdatedAnnotations: annotations,
		Spec: appsv1.DeploymentConfigRollbackSpec{Revision: revision, IncludeTemplate: true},
	}
	options := &metav1.UpdateOptions{}
	if dryRun == cmdutil.DryRunServer {
		options.DryRun = []string{metav1.DryRunAll}
	}
	var restored *appsv1.DeploymentConfig
	err := backoff.OnConflict(func() (err error) {
		restored, err = receive(ctx, c.request("POST", dc.Namespace, dc.Name).SubResource("rollback").Body(request))
		if err == nil && dryRun != cmdutil.DryRunClient {
			restored, err = receive(ctx, c.request("PUT", dc.Namespace, dc.Name).VersionedParams(options, scheme.ParameterCodec).Body(restored))
		}
		return err
	})
	if err != nil {
		return "", err
	}
	if dryRun == cmdutil.DryRunClient {
		return "will roll back to " + aligned(func(w describe.PrefixWriter) { describe.DescribePodTemplate(restored.Spec.Template, w) }), nil
	}
	result := "rolled back"
	if automaticImageTriggers(restored) < automaticImageTriggers(dc) {
		result += ", and its image triggers made manual so that they do not undo that"
	}
	*dc = *restored // kubectl prints the object that it passed.
	return result, nil
}

func automaticImageTriggers(dc *appsv1.DeploymentConfig) (count int) {
	for _, trigger := range dc.Spec.Triggers {
		if trigger.ImageChangeParams != nil && trigger.ImageChangeParams.Automatic {
			count++
		}
	}
	return count
}
