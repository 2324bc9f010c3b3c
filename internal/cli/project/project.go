// Package project holds the commands that make, list and choose projects.
package project

import (
	"cmp"
	"fmt"

	projectv1 "github.com/openshift/api/project/v1"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/client-go/tools/clientcmd"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/util/completion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/cli/connect"
)

var kind = projectv1.GroupVersion.WithKind("Project")

// NewCreate returns new-project.
func NewCreate(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	var request projectv1.ProjectRequest
	var stay bool
	cmd := &cobra.Command{
		Use:               "new-project NAME",
		Short:             "Make a project, and switch to it",
		Example:           `  slipway new-project shop --display-name "Web shop"`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: connect.RunE(f, kind, func(cmd *cobra.Command, c *connect.Client, args []string) error {
			request.Name = args[0]
			// The answer is a Project, which a typed client would not take for a ProjectRequest.
			if err := c.Create(cmd.Context(), untyped(&request)); apierrors.IsAlreadyExists(err) {
				return fmt.Errorf(`project %q already exists; if it is yours, "slipway project %s" switches to it`, args[0], args[0])
			} else if err != nil {
				return err
			}
			fmt.Fprintf(streams.Out, "Created project %q.\n", args[0])
			if stay {
				return nil
			}
			if err := switchTo(cmd, f, args[0]); err != nil {
				fmt.Fprintln(streams.ErrOut, "Warning:", err)
				return nil
			}
			return announce(f, streams, "Now using", args[0])
		}),
	}
	cmd.Flags().StringVar(&request.DisplayName, "display-name", "", "a name for people to read")
	cmd.Flags().StringVar(&request.Description, "description", "", "what the project is for")
	cmd.Flags().BoolVar(&stay, "skip-config-write", false, "do not switch to the project")
	return cmd
}

func untyped(request *projectv1.ProjectRequest) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: map[string]any{"displayName": request.DisplayName, "description": request.Description}}
	obj.SetGroupVersionKind(projectv1.GroupVersion.WithKind("ProjectRequest"))
	obj.SetName(request.Name)
	return obj
}

// NewSwitch returns project.
func NewSwitch(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	var short bool
	cmd := &cobra.Command{
		Use:               "project [NAME]",
		Short:             "Show the current project, or switch to another",
		Long:              "Show the current project, or switch to another. The project is the namespace of the kubeconfig's current context.",
		Example:           "  slipway project\n  slipway project shop",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completion.ResourceNameCompletionFunc(f, "projects"),
		RunE: connect.RunE(f, kind, func(cmd *cobra.Command, c *connect.Client, args []string) error {
			name, verb := c.Namespace, "Using"
			if len(args) > 0 {
				name, verb = args[0], "Now using"
			}
			err := c.Get(cmd.Context(), client.ObjectKey{Name: name}, &projectv1.Project{})
			if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
				return fmt.Errorf(`project %q does not exist, or you are not a member; "slipway projects" lists yours`, name)
			}
			if err == nil && len(args) > 0 {
				err = switchTo(cmd, f, name)
			}
			if err != nil {
				return err
			}
			if short {
				fmt.Fprintln(streams.Out, name)
				return nil
			}
			return announce(f, streams, verb, name)
		}),
	}
	cmd.Flags().BoolVarP(&short, "short", "q", false, "print only the name")
	return cmd
}

// NewList returns projects.
func NewList(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	var short bool
	output := genericclioptions.NewPrintFlags("")
	cmd := &cobra.Command{
		Use:     "projects",
		Short:   "List your projects",
		Example: "  slipway projects",
		Args:    cobra.NoArgs,
		RunE: connect.RunE(f, kind, func(cmd *cobra.Command, c *connect.Client, _ []string) error {
			var list projectv1.ProjectList
			if err := c.List(cmd.Context(), &list); err != nil {
				return err
			}
			switch {
			case *output.OutputFormat != "":
				return connect.PrintList(output, streams.Out, &list)
			case short:
				for _, project := range list.Items {
					fmt.Fprintln(streams.Out, project.Name)
				}
				return nil
			case len(list.Items) == 0:
				fmt.Fprintln(streams.ErrOut, `You have no projects. "slipway new-project NAME" makes one.`)
				return nil
			}
			table := printers.GetNewTabWriter(streams.Out)
			fmt.Fprintln(table, "CURRENT\tNAME\tDISPLAY NAME\tSTATUS")
			for _, project := range list.Items {
				mark := ""
				if project.Name == c.Namespace {
					mark = "*"
				}
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", mark, project.Name, printers.EscapeTerminal(project.Annotations["openshift.io/display-name"]), project.Status.Phase)
			}
			return table.Flush()
		}),
	}
	cmd.Flags().BoolVarP(&short, "short", "q", false, "print only the names")
	output.AddFlags(cmd)
	return cmd
}

// switchTo sets the namespace of the context in use.
func switchTo(cmd *cobra.Command, f cmdutil.Factory, project string) error {
	access := f.ToRawKubeConfigLoader().ConfigAccess()
	config, err := access.GetStartingConfig()
	if err != nil {
		return err
	}
	flags := cmd.Flags()
	current := config.Contexts[cmp.Or(cmdutil.GetFlagString(cmd, "context"), config.CurrentContext)]
	if current == nil || flags.Changed("server") || flags.Changed("cluster") {
		return fmt.Errorf("no context of the kubeconfig is in use, so the project is not remembered; pass -n %s to commands", project)
	}
	current.Namespace = project
	if err := clientcmd.ModifyConfig(access, *config, true); err != nil {
		return fmt.Errorf("switching to project %q: %w", project, err)
	}
	return nil
}

func announce(f cmdutil.Factory, streams genericiooptions.IOStreams, verb, project string) error {
	config, err := f.ToRESTConfig()
	if err == nil {
		fmt.Fprintf(streams.Out, "%s project %q on server %q.\n", verb, project, config.Host)
	}
	return err
}
