package cli

import (
	"github.com/spf13/cobra"
	"k8s.io/kubectl/pkg/cmd/annotate"
	"k8s.io/kubectl/pkg/cmd/apiresources"
	"k8s.io/kubectl/pkg/cmd/apply"
	"k8s.io/kubectl/pkg/cmd/auth"
	"k8s.io/kubectl/pkg/cmd/cp"
	"k8s.io/kubectl/pkg/cmd/create"
	"k8s.io/kubectl/pkg/cmd/describe"
	"k8s.io/kubectl/pkg/cmd/edit"
	"k8s.io/kubectl/pkg/cmd/events"
	"k8s.io/kubectl/pkg/cmd/exec"
	"k8s.io/kubectl/pkg/cmd/explain"
	"k8s.io/kubectl/pkg/cmd/label"
	"k8s.io/kubectl/pkg/cmd/patch"
	"k8s.io/kubectl/pkg/cmd/portforward"
	"k8s.io/kubectl/pkg/cmd/set"
	"k8s.io/kubectl/pkg/cmd/wait"

	"github.com/slipway-project/slipway/internal/cli/bundle"
	"github.com/slipway-project/slipway/internal/cli/cluster"
	"github.com/slipway-project/slipway/internal/cli/deploy"
	"github.com/slipway-project/slipway/internal/cli/deployconfig"
	"github.com/slipway-project/slipway/internal/cli/export"
	"github.com/slipway-project/slipway/internal/cli/expose"
	"github.com/slipway-project/slipway/internal/cli/imagecmd"
	"github.com/slipway-project/slipway/internal/cli/migrate"
	"github.com/slipway-project/slipway/internal/cli/ownership"
	"github.com/slipway-project/slipway/internal/cli/project"
	"github.com/slipway-project/slipway/internal/cli/services"
	"github.com/slipway-project/slipway/internal/cli/template"
	"github.com/slipway-project/slipway/internal/cli/users"
	"github.com/slipway-project/slipway/internal/cli/verbs"
)

// localCommands take none of kubectl's flags. An interrupt cancels their context.
func localCommands() map[place][]*cobra.Command {
	return map[place][]*cobra.Command{
		groupCluster: append(cluster.Commands(), newServe(), newRouter(), users.NewUser()),
		underImage:   {cluster.NewImageLoad(), cluster.NewImageList(), cluster.NewImageUnload()},
	}
}

// clientCommands take kubectl's flags. An interrupt ends them at once.
func clientCommands() map[place][]verbs.Maker {
	adopt, named := verbs.Adopt, verbs.Named

	return map[place][]verbs.Maker{
		groupCluster: {
			newInstall,
			newUninstall,
		},
		groupProjects: {
			project.NewCreate,
			project.NewSwitch,
			project.NewList,
			users.NewLogin,
			users.NewLogout,
			users.NewWhoami,
		},
		groupApps: {
			deploy.New,
			imagecmd.NewApp,
			expose.New,
			template.NewProcess,
			migrate.New,
			adopt(deployconfig.NewRollout, ""),
			adopt(verbs.Scale, "  # Run three pods of a deployment config\n  slipway scale dc/web --replicas=3"),
			adopt(set.NewCmdSet, "  # Change a deployment config, which rolls it out\n  slipway set env dc/web COLOR=blue\n  slipway set image dc/web app=quay.io/example/web:2"),
		},
		groupImages: {
			imagecmd.NewTag,
			imagecmd.NewImport,
		},
		underImage: {
			imagecmd.NewPush,
			imagecmd.NewPrune,
		},
		groupServices: {
			services.NewMarketplace,
			services.NewProvision,
			services.NewInstances,
			services.NewUpdate,
			services.NewDeprovision,
			services.NewBind,
			services.NewCredentials,
			services.NewRotate,
			services.NewUnbind,
			services.NewBroker,
			bundle.New,
		},
		groupObjects: {
			adopt(verbs.Get, "  # List what a project holds\n  slipway get all"),
			adopt(named(describe.NewCmdDescribe), "  # Show a deployment config with its revisions and events\n  slipway describe dc/web"),
			adopt(create.NewCmdCreate, ""),
			adopt(named(apply.NewCmdApply), ""),
			adopt(edit.NewCmdEdit, ""),
			adopt(patch.NewCmdPatch, ""),
			adopt(ownership.NewReplace, ""),
			adopt(ownership.NewDelete, "  # See what would go with a deployment config\n  slipway delete dc/web --dry-run=server"),
			adopt(ownership.NewTree, ""),
			adopt(label.NewCmdLabel, ""),
			adopt(named(annotate.NewCmdAnnotate), ""),
			adopt(verbs.FromGetter(wait.NewCmdWait), "  # Wait for a service's credentials\n  slipway wait --for=condition=Ready servicebinding/db"),
			adopt(named(explain.NewCmdExplain), "  # Show the fields of a deployment config's strategy\n  slipway explain dc.spec.strategy"),
			adopt(verbs.FromGetter(apiresources.NewCmdAPIResources), ""),
			template.NewConvert,
			export.New,
		},
		groupDebug: {
			adopt(deployconfig.NewLogs, "  # Follow a deployment config's rollout or, once that is complete, one of its pods\n  slipway logs -f dc/web"),
			adopt(exec.NewCmdExec, "  # Run a command in a pod of a deployment config\n  slipway exec dc/web -- date"),
			adopt(portforward.NewCmdPortForward, "  # Reach a pod of a deployment config at localhost:8080\n  slipway port-forward dc/web 8080"),
			adopt(cp.NewCmdCp, ""),
			adopt(verbs.FromGetter(events.NewCmdEvents), ""),
			verbs.Rsh,
		},
		groupSettings: {
			adopt(verbs.Config, ""),
			adopt(auth.NewCmdAuth, ""),
			newVersion,
		},
	}
}
