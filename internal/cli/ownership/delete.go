package ownership

import (
	"errors"
	"strconv"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/kubectl/pkg/cmd/delete"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
)

// NewDelete returns kubectl's delete, whose server dry run also shows what would go with the objects.
func NewDelete(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	cmd := delete.NewCmdDelete(f, streams)
	cmd.Short = "Delete objects, and what they own"
	run := cmd.Run
	cmd.Run, cmd.RunE = nil, func(cmd *cobra.Command, args []string) error {
		dryRun, err := cmdutil.GetDryRunStrategy(cmd)
		if err != nil {
			return err
		}
		if dryRun != cmdutil.DryRunNone && cmdutil.GetFlagString(cmd, "raw") != "" {
			return errRawDryRun
		}
		run(cmd, args)
		if dryRun != cmdutil.DryRunServer {
			return nil
		}
		builder, err := build(f, filesOf(cmd))
		if err != nil {
			return err
		}
		infos, err := builder.
			LabelSelectorParam(cmdutil.GetFlagString(cmd, "selector")).FieldSelectorParam(cmdutil.GetFlagString(cmd, "field-selector")).
			SelectAllParam(cmdutil.GetFlagBool(cmd, "all")).AllNamespaces(cmdutil.GetFlagBool(cmd, "all-namespaces")).
			ResourceTypeOrNameArgs(false, args...).Latest().Do().IgnoreErrors(apierrors.IsNotFound).Infos()
		if err != nil {
			return err
		}
		return show(cmd.Context(), f, besideOutput(cmd, streams), infos, &operation{deletes: true, orphans: orphans(cmd)})
	}
	return cmd
}

// kubectl would carry out such a request.
var errRawDryRun = errors.New("--dry-run cannot be used with --raw")

func filesOf(cmd *cobra.Command) *resource.FilenameOptions {
	return &resource.FilenameOptions{Filenames: cmdutil.GetFlagStringSlice(cmd, "filename"), Kustomize: cmdutil.GetFlagString(cmd, "kustomize")}
}

// orphans reads --cascade, whose older values are true and false.
func orphans(cmd *cobra.Command) bool {
	value := cmdutil.GetFlagString(cmd, "cascade")
	cascades, err := strconv.ParseBool(value)
	return value == "orphan" || err == nil && !cascades
}

// besideOutput keeps the tree out of what -o prints for programs.
func besideOutput(cmd *cobra.Command, streams genericiooptions.IOStreams) genericiooptions.IOStreams {
	if cmdutil.GetFlagString(cmd, "output") != "" {
		streams.Out = streams.ErrOut
	}
	return streams
}
