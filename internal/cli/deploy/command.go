// Package deploy is `slipway deploy`, which takes a folder of source code to a URL.
package deploy

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	buildv1 "github.com/openshift/api/build/v1"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/slipway-project/slipway/internal/cli/connect"
	"github.com/slipway-project/slipway/internal/domain/newapp"
)

// watchPeriod is how often --watch looks at the folder.
const watchPeriod = 250 * time.Millisecond

type options struct {
	genericiooptions.IOStreams

	source        folder
	name, builder string
	port          int32
	watch         bool
	timeout       time.Duration

	client *connect.Client
	// raw carries uploads and logs.
	raw rest.Interface
}

// New makes `slipway deploy`.
func New(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	o := &options{IOStreams: streams}
	cmd := &cobra.Command{
		Use:   "deploy [FOLDER]",
		Short: "Build a folder's source code, run it, and print its URL",
		Long: "Upload a folder, build it by its Dockerfile or with a builder for its language, roll it out, and print its URL.\n" +
			"It makes an image stream, a build config, a Deployment, a Service and a route. Running it again updates them.\n" +
			"What .gitignore, .dockerignore and .s2iignore name is not uploaded.",
		Example:           "  slipway deploy\n  slipway deploy ./shop --name web --watch\n  slipway deploy --builder openshift/nodejs:latest",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.complete(f, append(args, ".")[0]); err != nil {
				return err
			}
			return o.run(cmd.Context())
		},
	}

	flags := cmd.Flags()
	flags.StringVar(&o.name, "name", "", "the name of the app's objects (default: the folder's)")
	flags.StringVar(&o.builder, "builder", "", "an S2I builder's tag, as [PROJECT/]STREAM[:TAG] (default: picked from the folder's files)")
	flags.Int32Var(&o.port, "port", 0, "the port on which the app listens (default: the one that its image exposes, or 8080)")
	flags.BoolVar(&o.watch, "watch", false, "stay, and deploy again whenever a file is saved")
	flags.BoolVar(&o.source.gitignore, "gitignore", true, "leave out what .gitignore names")
	flags.DurationVar(&o.timeout, "timeout", 30*time.Minute, "how long one build and its rollout may take")
	return cmd
}

func (o *options) complete(f cmdutil.Factory, dir string) (err error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%q is not a folder; to build from Git, use `oc new-app URL`", dir)
	}
	if o.source.root, err = filepath.Abs(dir); err != nil {
		return err
	}

	o.name = cmp.Or(o.name, newapp.NameFor(o.source.root))
	if err := (newapp.App{Name: o.name, Binary: true, Port: o.port}).Validate(); err != nil {
		return err
	}

	if o.client, err = connect.NewClient(f, buildv1.GroupVersion.WithKind("BuildConfig")); err != nil {
		return err
	}
	var kube *kubernetes.Clientset
	if kube, err = f.KubernetesClientSet(); err == nil {
		o.raw = kube.CoreV1().RESTClient()
	}
	return err
}

func (o *options) run(ctx context.Context) error {
	files, err := o.source.list()
	if err != nil {
		return err
	}
	if !o.watch {
		return o.deploy(ctx, files)
	}

	for ctx.Err() == nil {
		// A newer save ends the wait for an older one's outcome.
		attempt, supersede := context.WithCancel(ctx)
		ended := make(chan struct{})
		go func(files []file) {
			defer close(ended)
			if err := o.deploy(attempt, files); attempt.Err() == nil {
				o.rest(err)
			}
		}(files)

		files = o.nextSave(ctx, files)
		supersede()
		<-ended
	}
	return ctx.Err()
}

func (o *options) rest(err error) {
	if err != nil {
		fmt.Fprintln(o.ErrOut, "error:", err)
	}
	o.step("Watching %s for changes", o.source.root)
}

// nextSave returns the folder's files once they differ from deployed, and have stopped changing.
func (o *options) nextSave(ctx context.Context, deployed []file) []file {
	var told string
	for last := deployed; ctx.Err() == nil; {
		time.Sleep(watchPeriod)
		files, err := o.source.list()
		if err != nil {
			// A file may go while it is listed, so only an error that stays is one.
			if !os.IsNotExist(err) && err.Error() != told {
				told = err.Error()
				fmt.Fprintln(o.ErrOut, "error:", err)
			}
			continue
		}

		if slices.Equal(files, last) && !slices.Equal(files, deployed) {
			return files
		}
		last = files
	}
	return deployed
}

// deploy prints its progress to standard error, and the URL alone to standard output.
func (o *options) deploy(ctx context.Context, files []file) error {
	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	began := time.Now()

	app, err := o.plan(ctx, files)
	if err != nil {
		return err
	}
	digest, err := o.build(ctx, app, files)
	if err != nil {
		return err
	}
	url, err := o.rollOut(ctx, app, digest)
	if err != nil {
		return err
	}

	o.step("%s is ready, after %.1f s", o.name, time.Since(began).Seconds())
	fmt.Fprintln(o.Out, url)
	return nil
}

func (o *options) step(format string, args ...any) {
	fmt.Fprintf(o.ErrOut, "==> "+format+"\n", args...)
}
