// Package services holds the commands of the service catalog.
package services

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/util/completion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/cli/connect"
	"github.com/slipway-project/slipway/internal/domain/binding"
	"github.com/slipway-project/slipway/internal/kube/scheme"
)

// A session is one run of a command of the catalog.
type session struct {
	*connect.Client
	genericiooptions.IOStreams
	factory cmdutil.Factory
	output  *genericclioptions.PrintFlags
	wait    bool
}

func open(f cmdutil.Factory, streams genericiooptions.IOStreams) (*session, error) {
	c, err := connect.NewClient(f, sc.GroupVersion.WithKind("ServiceInstance"))
	return &session{Client: c, IOStreams: streams, factory: f}, err
}

// withSession gives cmd the flag -o, and has it call run once it is connected.
func withSession(cmd *cobra.Command, f cmdutil.Factory, streams genericiooptions.IOStreams, run func(ctx context.Context, s *session, args []string) error) *cobra.Command {
	output := genericclioptions.NewPrintFlags("").WithTypeSetter(scheme.All())
	output.AddFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if _, err := output.ToPrinter(); err != nil {
			return err
		}
		s, err := open(f, streams)
		if err != nil {
			return err
		}

		s.output = output
		return run(cmd.Context(), s, args)
	}
	return cmd
}

// request makes cmd take one name, --wait, --timeout and -o. Names of the resource, if one is given, are completed.
func request(cmd *cobra.Command, f cmdutil.Factory, streams genericiooptions.IOStreams, resource string, run func(ctx context.Context, s *session, name string) error) *cobra.Command {
	wait := cmd.Flags().Bool("wait", false, "show progress until the broker has finished, and fail if it fails")
	timeout := cmd.Flags().Duration("timeout", 0, "how long to wait, such as 5m; implies --wait (default: no limit)")
	cmd.Args, cmd.ValidArgsFunction = cobra.ExactArgs(1), cobra.NoFileCompletions
	if resource != "" {
		cmd.ValidArgsFunction = completion.ResourceNameCompletionFunc(f, resource)
	}

	return withSession(cmd, f, streams, func(ctx context.Context, s *session, args []string) error {
		s.wait = *wait || *timeout > 0
		if *timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, *timeout)
			defer cancel()
		}

		err := run(ctx, s, args[0])
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return fmt.Errorf("gave up after %s; what was already asked for goes on: %w", timeout.Round(time.Millisecond), err)
		}
		return err
	})
}

// finish waits for obj if that was asked for, and prints it with the word for what has happened by then.
func (s *session) finish(ctx context.Context, obj client.Object, asked, done string) error {
	if s.wait {
		if err := s.follow(ctx, obj); err != nil {
			return err
		}
		asked = done
	}

	s.output.NamePrintFlags.Operation = asked
	return s.print(obj)
}

func (s *session) print(obj client.Object) error {
	printer, err := s.output.ToPrinter()
	if err != nil {
		return err
	}
	return printer.PrintObj(obj, s.Out)
}

// refresh replaces obj with its live state, and leaves it alone on an error.
func (s *session) refresh(ctx context.Context, obj client.Object) error {
	live := reflect.New(reflect.TypeOf(obj).Elem()).Interface().(client.Object)
	err := s.Get(ctx, client.ObjectKeyFromObject(obj), live)
	if err == nil {
		assign(obj, live)
	}
	return err
}

func assign(to, from runtime.Object) { reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from).Elem()) }

// retryDeletion ends the back-off of a deletion, which is then asked for in this user's name.
func (s *session) retryDeletion(ctx context.Context, obj client.Object, changing bool, asked, done string) error {
	if changing {
		return fmt.Errorf("%q is being deleted, and cannot be changed", obj.GetName())
	}

	if err := binding.Retry(ctx, s.Client, obj); client.IgnoreNotFound(err) != nil {
		return err
	}
	return s.finish(ctx, obj, asked, done)
}

// outcome is the word for a finished deletion.
func outcome(abandon bool, otherwise string) string {
	if abandon {
		return "abandoned"
	}
	return otherwise
}

func (s *session) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.Namespace, Name: name}
}
