// Package bundle holds the commands for authors of Ansible Playbook Bundles.
package bundle

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-project/slipway/internal/domain/imagefile"
	"github.com/slipway-project/slipway/internal/domain/manifest"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/apb"
)

//go:embed scaffold
var scaffold embed.FS

// folder is a bundle as its author keeps it: apb.yml, playbooks/ and roles/.
type folder struct {
	dir  string
	spec *apb.Spec
	// source is apb.yml, in UTF-8.
	source string
}

// initFolder makes a new bundle in dir, which names it.
func initFolder(dir string) error {
	name := filepath.Base(dir)
	if len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%q cannot name a bundle: use lower-case letters, digits and dashes, such as my-service-apb", name)
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty", dir)
	}
	return fs.WalkDir(scaffold, "scaffold", func(path string, entry fs.DirEntry, _ error) error {
		target := filepath.Join(dir, strings.TrimPrefix(path, "scaffold"))
		if entry.IsDir() {
			return os.MkdirAll(target, 0o755)
		}
		content, _ := scaffold.ReadFile(path)
		return os.WriteFile(target, []byte(strings.ReplaceAll(string(content), "BUNDLE_NAME", name)), 0o644)
	})
}

// openFolder reads and checks the bundle that args name, or the one in the working folder.
func openFolder(args []string, warnings io.Writer) (*folder, error) {
	f := &folder{dir: append(args, ".")[0]}
	file := filepath.Join(f.dir, "apb.yml")
	content, err := manifest.ReadFile(file, 2*128<<10+2, "128 KiB") // In UTF-16, that much text takes twice the bytes.
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no apb.yml; name a bundle's folder, or make one with `slipway bundle init`", f.dir)
	}
	if err != nil {
		return nil, err
	}
	if f.source, err = manifest.Text(file, content); err != nil {
		return nil, err
	}
	f.spec, err = apb.Parse([]byte(f.source))
	if problems, ok := errors.AsType[apb.Problems](err); ok {
		var located []error
		for _, problem := range problems {
			located = append(located, fmt.Errorf("%s:%d: %s", file, problem.Line, problem.Message))
		}
		err = errors.Join(located...)
	}
	if err != nil {
		return nil, err
	}
	for _, warning := range f.spec.Warnings {
		fmt.Fprintf(warnings, "Warning: %s:%d: %s\n", file, warning.Line, warning.Message)
	}
	if !strings.HasSuffix(f.spec.Name, "-apb") {
		fmt.Fprintf(warnings, "Warning: by default the broker offers only images whose name ends in -apb, and %s does not\n", f.spec.Name)
	}
	return f, f.checkPlaybooks()
}

func (f *folder) hasPlaybook(action string) bool {
	_, short := os.Stat(filepath.Join(f.dir, "playbooks", action+".yml"))
	_, long := os.Stat(filepath.Join(f.dir, "playbooks", action+".yaml"))
	return short == nil || long == nil
}

// checkPlaybooks fails if apb.yml promises an action that has no playbook.
func (f *folder) checkPlaybooks() error {
	actions := []string{"provision", "deprovision"}
	if f.spec.LaunchOnBind {
		actions = append(actions, "bind", "unbind")
	}
	if slices.ContainsFunc(f.spec.Plans, func(plan apb.Plan) bool { return len(plan.UpdatesTo) > 0 }) {
		actions = append(actions, "update")
	}
	var missing []error
	for _, action := range actions {
		if !f.hasPlaybook(action) {
			missing = append(missing, fmt.Errorf("%s is missing, and apb.yml calls for it", filepath.Join(f.dir, "playbooks", action+".yml")))
		}
	}
	return errors.Join(missing...)
}

// image lays the bundle over base.
func (f *folder) image(base v1.Image) (v1.Image, error) {
	files := map[string]imagefile.File{}
	places := map[string]string{"playbooks": "/opt/apb/project", "roles": "/opt/ansible/roles"}
	if _, err := os.Stat(filepath.Join(f.dir, "tasks")); err == nil {
		places["."] = "/opt/ansible/roles/" + f.spec.Name // Many published bundles are themselves a role.
	}
	for source, target := range places {
		resolved, err := filepath.EvalSymlinks(filepath.Join(f.dir, source))
		if err == nil {
			err = imagefile.AddFolder(files, target, resolved)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	maps.DeleteFunc(files, func(path string, _ imagefile.File) bool { return strings.Contains(path, "/.git/") })
	image, err := imagefile.Extend(base, files)
	if err != nil {
		return nil, err
	}
	settings, err := image.ConfigFile()
	if err != nil {
		return nil, err
	}
	config := *settings.Config.DeepCopy()
	if config.Labels == nil {
		config.Labels = map[string]string{}
	}
	maps.Copy(config.Labels, apb.Labels([]byte(f.source)))
	return mutate.Config(image, config)
}
