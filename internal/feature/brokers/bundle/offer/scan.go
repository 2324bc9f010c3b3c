package offer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/yaml"

	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/apb"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/config"
)

const (
	reportPrefix = "registry."
	scanTimeout  = 10 * time.Minute
	// maxSkipped and maxReason keep the report within a ConfigMap.
	maxSkipped = 100
	maxReason  = 1000
)

var errNoTag = errors.New("no such tag")

// A source is a place that holds images.
type source interface {
	repositories(context.Context) ([]string, error)
	// inspect returns what to pull for a repository's tag, and the image's labels.
	inspect(ctx context.Context, repository string) (image string, labels map[string]string, err error)
}

// A Report is the outcome of a registry's last scan.
type Report struct {
	Offered []string  `json:"offered"`
	Skipped []Skipped `json:"skipped,omitempty"`
	// Unlisted counts the skipped images for which there was no room.
	Unlisted int `json:"moreSkipped,omitempty"`
	// Error says what could not be read. What was offered from there before still is.
	Error string `json:"error,omitempty"`
}

// Skipped is an image that is not offered.
type Skipped struct {
	Image  string `json:"image"`
	Reason string `json:"reason"`
}

// Reports returns the report of each registry in the broker's status.
func Reports(status map[string]string) map[string]Report {
	reports := map[string]Report{}
	for key, text := range status {
		if name, ok := strings.CutPrefix(key, reportPrefix); ok {
			var report Report
			_ = yaml.Unmarshal([]byte(text), &report) // The next scan replaces a damaged one.
			reports[name] = report
		}
	}
	return reports
}

// A finding is what became of one repository. With no bundle, reason or error, it is of no interest.
type finding struct {
	repository string
	bundle     *Bundle
	reason     string
	filtered   bool
	// err is a failure that may pass.
	err error
}

// A Scanner brings the stored bundles up to date with a registry.
type Scanner struct {
	Settings config.Store
	Bundles  Store
}

// Scan offers what a registry holds and withdraws what it no longer does. A name that is not in the
// settings has all its bundles withdrawn.
func (s Scanner) Scan(ctx context.Context, cfg *config.Config, name string) (report Report, err error) {
	registry := cfg.Registry(name)
	var findings []finding
	var unlisted error
	if registry != nil {
		findings, unlisted = s.search(ctx, cfg, registry)
	}
	stored, err := s.Bundles.List(ctx)
	if err != nil {
		return report, err
	}
	if unlisted != nil {
		report.Error = "cannot list the repositories: " + unlisted.Error()
	}
	// holders says who has each class. What cannot be read now keeps its own.
	holders := map[string]*Bundle{}
	for _, b := range stored {
		unreadable := func(f finding) bool { return f.repository == b.Repository && f.err != nil }
		if b.Registry != name || unlisted != nil || slices.ContainsFunc(findings, unreadable) {
			holders[b.Class] = b
		}
	}
	var filtered []Skipped
	for _, f := range findings {
		switch {
		case f.err != nil:
			report.Error = fmt.Sprintf("cannot read %s: %v", f.repository, f.err)
			f.reason = f.err.Error()
		case f.bundle != nil && holders[f.bundle.Class] != nil:
			other := holders[f.bundle.Class]
			f.reason = fmt.Sprintf("%s of the registry %s is already offered as the class %s", other.Repository, other.Registry, other.Class)
		case f.bundle != nil:
			holders[f.bundle.Class] = f.bundle
			if err := s.Bundles.Put(ctx, f.bundle); err != nil {
				return report, fmt.Errorf("offering %s: %w", f.repository, err)
			}
		}
		skipped := Skipped{f.repository, fmt.Sprintf("%.*s", maxReason, f.reason)}
		if f.filtered {
			filtered = append(filtered, skipped)
		} else if f.reason != "" {
			report.Skipped = append(report.Skipped, skipped)
		}
	}
	for _, b := range stored {
		if holders[b.Class] == nil {
			if err := s.Bundles.Remove(ctx, b.Class); err != nil {
				return report, fmt.Errorf("withdrawing %s: %w", b.Class, err)
			}
		}
	}
	maps.DeleteFunc(holders, func(_ string, b *Bundle) bool { return b.Registry != name })
	report.Offered = slices.Sorted(maps.Keys(holders))
	if report.Skipped = append(report.Skipped, filtered...); len(report.Skipped) > maxSkipped {
		report.Skipped, report.Unlisted = report.Skipped[:maxSkipped], len(report.Skipped)-maxSkipped
	}
	var text []byte
	if registry != nil {
		text, _ = yaml.Marshal(report)
	}
	return report, s.Settings.Report(ctx, map[string]string{reportPrefix + name: string(text)})
}

func (s Scanner) search(ctx context.Context, cfg *config.Config, registry *config.Registry) ([]finding, error) {
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	var from source = &streams{live: s.Bundles.Client, registry: registry}
	if registry.Type != config.ImageStreams {
		login, err := s.Settings.Login(ctx, registry)
		if err != nil {
			return nil, err
		}
		remote, err := newExternalRegistry(registry, login)
		if err != nil {
			return nil, err
		}
		defer remote.transport.CloseIdleConnections()
		from = remote
	}
	repositories, err := from.repositories(ctx)
	if err != nil {
		return nil, err
	}
	findings := make([]finding, len(repositories))
	var group errgroup.Group
	group.SetLimit(8)
	for i, repository := range repositories {
		group.Go(func() error {
			findings[i] = s.examine(ctx, cfg, registry, from, repository)
			return nil
		})
	}
	return findings, group.Wait()
}

func (s Scanner) examine(ctx context.Context, cfg *config.Config, registry *config.Registry, from source, repository string) finding {
	f := finding{repository: repository}
	if reason := filter(registry, repository); reason != "" {
		// Most image streams are not meant as bundles, and there it is cheap to tell which are.
		if registry.Type == config.ImageStreams {
			if _, labels, _ := from.inspect(ctx, repository); labels[apb.SpecLabel] == "" {
				return f
			}
		}
		f.reason, f.filtered = reason, true
		return f
	}
	b := &Bundle{Registry: registry.Name, Repository: repository}
	if project := path.Dir(repository); registry.Type == config.ImageStreams && project != "openshift" {
		b.Project = project
	}
	var labels map[string]string
	if b.Image, labels, f.err = from.inspect(ctx, repository); errors.Is(f.err, errNoTag) {
		return finding{repository: repository, reason: fmt.Sprintf("it has no tag %q", registry.Tag)}
	} else if f.err != nil {
		return f
	}
	var invalid error
	if b.Spec, b.Runtime, invalid = apb.FromLabels(labels); invalid != nil {
		f.reason = invalid.Error()
		return f
	}
	b.Class = apb.ClassName(registry.Name, b.Spec.Name)
	for _, name := range cfg.SecretsOf(b.Class) {
		var data map[string][]byte
		if data, f.err = s.Settings.Secret(ctx, name); f.err != nil {
			return f
		}
		b.Hidden = append(b.Hidden, slices.Sorted(maps.Keys(data))...)
	}
	f.bundle = b
	return f
}

// filter says why the lists keep a repository out, if they do. A pattern may be for its path or its last part.
func filter(registry *config.Registry, repository string) string {
	matches := func(p *regexp.Regexp) bool { return p.MatchString(repository) || p.MatchString(path.Base(repository)) }
	if i := slices.IndexFunc(registry.Deny, matches); i >= 0 {
		return fmt.Sprintf("its name matches %s in black_list", registry.Deny[i])
	}
	if !slices.ContainsFunc(registry.Allow, matches) {
		return fmt.Sprintf("its name matches nothing in white_list %v", registry.Allow)
	}
	return ""
}
