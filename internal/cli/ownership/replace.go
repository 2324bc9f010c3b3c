package ownership

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/kubectl/pkg/cmd/replace"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/slipway-project/slipway/internal/cli/connect"
)

// NewReplace returns kubectl's replace, which deletes nothing until the server has accepted what replaces it.
func NewReplace(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	cmd := replace.NewCmdReplace(f, streams)
	cmd.Short = "Replace objects with those in a file"
	cmd.Long = `Replace objects with those in a file. For a deployment config:

  replace                            updates it in place, and keeps its history
  replace --force                    deletes it with its controllers and pods, and starts again at revision 1
  replace --force --cascade=orphan   makes it anew; it adopts its history, and no pod restarts

With --force, the server checks every new object before any old one is deleted.
--dry-run=server shows what would be deleted, orphaned and kept.`
	cmd.Example = `  # Update in place
  slipway replace -f web.yaml

  # See what --force would delete, and then do it
  slipway replace -f web.yaml --force --dry-run=server
  slipway replace -f web.yaml --force

  # Make the object anew, and leave its pods running
  slipway replace -f web.yaml --force --cascade=orphan`
	cmd.Args = cobra.NoArgs // kubectl would delete what they name.
	flags := cmd.Flags()
	flags.Lookup("force").Usage = "Delete the objects and create them again, once the server has accepted the new ones."
	flags.Lookup("cascade").Usage = `With --force, what becomes of the old object's dependents: "background" deletes them, "foreground" deletes them first, and "orphan" keeps them.`

	run := cmd.Run
	cmd.Run, cmd.RunE = nil, func(cmd *cobra.Command, args []string) error {
		dryRun, err := cmdutil.GetDryRunStrategy(cmd)
		if err != nil {
			return err
		}
		force, raw := cmdutil.GetFlagBool(cmd, "force"), cmdutil.GetFlagString(cmd, "raw") != ""
		switch {
		case raw && dryRun != cmdutil.DryRunNone:
			return errRawDryRun
		case force && (raw || flags.Changed("subresource")):
			return errors.New("--force deletes whole objects, so it cannot be used with --raw or --subresource")
		case force && dryRun == cmdutil.DryRunClient:
			return errors.New("only the server can tell what --force would do; use --dry-run=server")
		case !force && (flags.Changed("grace-period") || flags.Changed("timeout")):
			return errors.New("--grace-period and --timeout need --force")
		case flags.Changed("record"):
			return errors.New("--record is not offered; set the annotation kubernetes.io/change-cause in the file")
		case !force && flags.Changed("cascade"):
			fmt.Fprintln(streams.ErrOut, "Warning: --cascade does nothing without --force: the object is updated in place, and nothing is deleted")
		}
		if raw || dryRun == cmdutil.DryRunClient {
			run(cmd, args)
			return nil
		}

		printer, err := connect.Printer(cmd, "replaced", dryRun)
		if err != nil {
			return err
		}
		report := func(obj runtime.Object) error { return printer.PrintObj(obj, streams.Out) }
		replacements, err := prepare(cmd, f)
		if err != nil {
			return err
		}
		if !force {
			err = updateInPlace(cmd, replacements, dryRun == cmdutil.DryRunServer, report)
		} else if err = rehearse(cmd, replacements); err != nil {
			// The reason is printed as kubectl prints it.
			fmt.Fprintln(streams.ErrOut, "Nothing was deleted, because the server refuses the replacement:")
		} else if dryRun == cmdutil.DryRunNone {
			run(cmd, args)
		} else {
			for _, r := range replacements {
				err = errors.Join(err, report(r.next.Object))
			}
		}
		if err != nil || dryRun == cmdutil.DryRunNone {
			return err
		}
		var old []*resource.Info
		for _, r := range replacements {
			if r.old != nil {
				old = append(old, r.old)
			}
		}
		return show(cmd.Context(), f, besideOutput(cmd, streams), old, &operation{deletes: force, creates: force, orphans: orphans(cmd)})
	}
	return cmd
}

// A replacement is an object of a file, and the live one of its name if there is one.
type replacement struct{ next, old *resource.Info }

func prepare(cmd *cobra.Command, f cmdutil.Factory) ([]replacement, error) {
	files := filesOf(cmd)
	if err := files.RequireFilenameOrKustomize(); err != nil {
		return nil, err
	}
	builder, err := build(f, files)
	if err != nil {
		return nil, err
	}
	infos, err := builder.Do().Infos()
	if err != nil {
		return nil, err
	}
	if len(infos) == 0 {
		return nil, errors.New("no objects passed to replace")
	}
	var replacements []replacement
	for _, info := range infos {
		old := new(*info)
		if err := old.Get(); apierrors.IsNotFound(err) {
			old = nil
		} else if err != nil {
			return nil, err
		}
		replacements = append(replacements, replacement{next: info, old: old})
	}
	return replacements, nil
}
