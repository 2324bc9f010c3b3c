// Package newapp says which ordinary objects make up an app that comes from Git, from an upload or from an
// image. The console and `slipway deploy` both use it. It does no I/O.
package newapp

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/openshift/library-go/pkg/image/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// Label is on every object of an app, and holds the app's name.
	Label = "slipway.io/app"
	// DefaultPort is where S2I builders' apps listen.
	DefaultPort = 8080
	// maxName leaves room for "-N-build" in the 63 characters of a label.
	maxName = 50
)

// An App is what a user asks for. It has exactly one source: Git, Binary, Image or Tag.
type App struct {
	Namespace, Name string

	// Git is a repository to build.
	Git *Git
	// Binary means that each build's source is uploaded.
	Binary bool
	// Image is the pull spec of an image to run.
	Image string
	// Tag is an existing ImageStreamTag to run and follow.
	Tag *corev1.ObjectReference

	// Builder is the S2I builder image of Git or Binary. Without one, the source's Dockerfile is built.
	Builder *corev1.ObjectReference
	// Untracked runs Image as it is named, with no image stream. An image that is only on the node needs this.
	Untracked bool

	// Port is where the app listens. With none, it gets no Service and no readiness probe.
	Port int32
	// Route exposes the port outside the cluster.
	Route bool
	Env   []corev1.EnvVar
}

// Git says where the source is.
type Git struct {
	URL, Ref, ContextDir string
	// Secret names the Secret with which to clone, if one is needed.
	Secret string
	// WebhookSecret is the random part of the webhooks' addresses. With none, there are no webhooks.
	WebhookSecret string
}

// Validate reports all that is wrong with the request.
func (a App) Validate() error {
	errs := []error{ValidateName(a.Name)}

	sources := 0
	for _, given := range []bool{a.Git != nil, a.Binary, a.Image != "", a.Tag != nil} {
		if given {
			sources++
		}
	}
	if sources != 1 {
		errs = append(errs, errors.New("an app needs exactly one source: a repository, an upload or an image"))
	}

	if a.Git != nil {
		errs = append(errs, ValidateGitURL(a.Git.URL), ValidateContextDir(a.Git.ContextDir))
	}
	if a.Image != "" {
		errs = append(errs, ValidateImage(a.Image))
	}
	if a.Builder != nil && !a.built() {
		errs = append(errs, errors.New("an app that runs an existing image has no builder"))
	}
	if a.Port < 0 || a.Port > 65535 || a.Port == 0 && a.Route {
		errs = append(errs, errors.New("the port must be from 1 to 65535"))
	}
	return errors.Join(errs...)
}

func (a App) built() bool { return a.Git != nil || a.Binary }

// ValidateName checks that every object of an app can have its name.
func ValidateName(name string) error {
	if len(name) > maxName || len(validation.IsDNS1035Label(name)) > 0 {
		return fmt.Errorf("%q cannot name an app: use at most %d lower-case letters, digits and dashes, starting with a letter", name, maxName)
	}
	return nil
}

var (
	gitURL      = regexp.MustCompile(`^((https?|ssh|git)://[^/\s]+(/\S*)?|[\w.-]+@[\w.-]+:\S+)$`)
	credentials = regexp.MustCompile(`^(https?://[^/]*|\w+://[^/]*:[^/]*)@`)
)

// ValidateGitURL checks the address of a repository.
func ValidateGitURL(url string) error {
	switch {
	case !gitURL.MatchString(url):
		return errors.New("a repository's address starts with https://, http://, ssh:// or git://, or has the form USER@HOST:PATH")
	case credentials.MatchString(url):
		return errors.New("everyone who may view the project can read the repository's address, so put its user name and password in a Secret")
	}
	return nil
}

// ValidateContextDir checks the folder of a repository that is to be built.
func ValidateContextDir(dir string) error {
	if dir != "" && !filepath.IsLocal(dir) {
		return fmt.Errorf("the folder %q must be a relative path inside the repository", dir)
	}
	return nil
}

// ValidateImage checks a pull spec.
func ValidateImage(image string) error {
	if _, err := reference.Parse(image); err != nil {
		return fmt.Errorf("%q is not the name of an image: %w", image, err)
	}
	return nil
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// NameFor suggests a valid name from a repository's address, an image or a folder.
func NameFor(source string) string {
	name := path.Base(strings.TrimRight(filepath.ToSlash(source), "/"))
	if user, repository, scp := strings.Cut(name, ":"); scp && strings.Contains(user, "@") && !strings.HasSuffix(user, "@sha256") {
		name = repository
	}
	name, _, _ = strings.Cut(name, "@")
	name, _, _ = strings.Cut(name, ":")

	name = notInNames.ReplaceAllString(strings.ToLower(strings.TrimSuffix(name, ".git")), "-")
	name = strings.Trim(name, "-")
	if name == "" || name[0] <= '9' {
		name = "app-" + name
	}
	return strings.TrimRight(name[:min(len(name), maxName)], "-")
}
