package verbs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/resource"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/util/interrupt"

	"github.com/slipway-project/slipway/internal/cli/sources"
	"github.com/slipway-project/slipway/internal/domain/manifest"
)

// readManifests puts our reader in front of a command's -f and -k. kubectl reads
// only from files, so it is given private copies of what the reader made of them.
func readManifests(cmd *cobra.Command, streams genericiooptions.IOStreams) {
	run, runE := cmd.Run, cmd.RunE
	if runE == nil {
		runE = func(cmd *cobra.Command, args []string) error { run(cmd, args); return nil }
	}
	cmd.Run, cmd.RunE = nil, func(cmd *cobra.Command, args []string) error {
		flag, ok := cmd.Flags().Lookup("filename").Value.(pflag.SliceValue)
		if !ok || value(cmd, "raw") != "" {
			return runE(cmd, args)
		}
		options := resource.FilenameOptions{Filenames: flag.GetSlice(), Kustomize: value(cmd, "kustomize"), Recursive: value(cmd, "recursive") == "true"}
		files, err := read(cmd.Context(), options, streams.In)
		if err != nil {
			return err
		}
		if len(files) == 0 {
			return runE(cmd, args)
		}
		folder, err := os.MkdirTemp("", "slipway-")
		if err != nil {
			return err
		}
		copies := &copies{folder: folder}
		cmdutil.BehaviorOnFatal(copies.exit)
		return interrupt.New(nil, copies.remove).Run(func() error {
			if err := copies.write(files, streams); err != nil {
				return err
			}
			if err := flag.Replace(copies.paths); err != nil {
				return err
			}
			if options.Kustomize != "" {
				if err := cmd.Flags().Set("kustomize", ""); err != nil {
					return err
				}
			}
			return runE(cmd, args)
		})
	}
}

// read reads what the flags -f, -R and -k name.
func read(ctx context.Context, options resource.FilenameOptions, stdin io.Reader) ([]*manifest.File, error) {
	if options.Kustomize == "" {
		return sources.Read(ctx, stdin, options.Recursive, options.Filenames...)
	}
	if len(options.Filenames) > 0 || options.Recursive {
		return nil, errors.New("-k cannot be used with -f or -R")
	}
	file, err := kustomize(options.Kustomize)
	return []*manifest.File{file}, err
}

func value(cmd *cobra.Command, name string) string {
	if flag := cmd.Flags().Lookup(name); flag != nil {
		return flag.Value.String()
	}
	return ""
}

// copies are manifests as plain JSON, in a folder that lasts as long as the command.
type copies struct {
	folder string
	paths  []string
	// names are what the user calls each of the paths.
	names []string
}

func (c *copies) write(files []*manifest.File, streams genericiooptions.IOStreams) error {
	for i, file := range files {
		for _, warning := range file.Warnings {
			fmt.Fprintln(streams.ErrOut, "Warning:", warning)
		}
		var content bytes.Buffer
		for _, obj := range file.Objects {
			if err := unstructured.UnstructuredJSONScheme.Encode(obj.Unstructured, &content); err != nil {
				return err
			}
		}
		path := filepath.Join(c.folder, fmt.Sprint(i, ".json"))
		if err := os.WriteFile(path, content.Bytes(), 0o600); err != nil {
			return err
		}
		c.paths, c.names = append(c.paths, path), append(c.names, file.Name)
	}
	return nil
}

func (c *copies) remove() { _ = os.RemoveAll(c.folder) }

// exit is how kubectl's commands end when they fail.
func (c *copies) exit(message string, code int) {
	c.remove()
	for i, path := range c.paths {
		message = strings.NewReplacer(fmt.Sprintf("%q", path), fmt.Sprintf("%q", c.names[i]), path, c.names[i]).Replace(message)
	}
	if message != "" {
		fmt.Fprintln(os.Stderr, strings.TrimSuffix(message, "\n"))
	}
	os.Exit(code)
}
