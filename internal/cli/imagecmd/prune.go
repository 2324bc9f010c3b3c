package imagecmd

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/slipway-project/slipway/internal/feature/images"
	"github.com/slipway-project/slipway/internal/feature/images/registry"
)

// NewPrune makes `slipway image prune`.
func NewPrune(f cmdutil.Factory, io genericiooptions.IOStreams) *cobra.Command {
	var options registry.PruneOptions
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Free the images that nothing uses",
		Long: "Remove old revisions of tags in every project, and then the images that no stream, workload, build or Helm release names. " +
			"The cluster also does this by itself, and then keeps ten revisions of each tag.",
		Example: "  slipway image prune --dry-run\n  slipway image prune --keep-tag-revisions 1 --keep-younger-than 0",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			kube, err := f.KubernetesClientSet()
			body, encodeErr := json.Marshal(options)
			if err := errors.Join(err, encodeErr); err != nil {
				return err
			}
			result := kube.Discovery().RESTClient().Post().AbsPath(images.PrunePath).Body(body).Do(cmd.Context())
			if err := result.Error(); err != nil {
				return err
			}
			var report registry.PruneReport
			answer, _ := result.Raw()
			if err := json.Unmarshal(answer, &report); err != nil {
				return fmt.Errorf("reading the report: %w", err)
			}
			verb := "Removed"
			if options.DryRun {
				verb = "Would remove"
			}
			for _, image := range report.Images {
				fmt.Fprintln(io.Out, image)
			}
			fmt.Fprintf(io.Out, "%s old revisions: %d, images: %d, data: %.1f MiB.\n", verb, report.Revisions, len(report.Images), float64(report.Bytes)/(1<<20))
			return nil
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&options.KeepTagRevisions, "keep-tag-revisions", 3, "how many of each tag's latest images to keep")
	flags.DurationVar(&options.KeepYoungerThan.Duration, "keep-younger-than", time.Hour, "also keep the images, and the revisions of a tag, that are younger than this")
	flags.BoolVar(&options.DryRun, "dry-run", false, "only say what would be removed")
	return cmd
}
