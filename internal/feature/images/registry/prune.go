package registry

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	imagev1 "github.com/openshift/api/image/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/images/metadata"
	"github.com/slipway-project/slipway/internal/kube/apiserver/records"
)

const (
	// leaseTime is how long a push may take between a blob and its manifest.
	leaseTime = time.Hour
	// importTime is how long an import may take between an Image and its tag.
	importTime = 5 * time.Minute
)

// PruneOptions say how much of each tag's history to keep.
type PruneOptions struct {
	KeepTagRevisions int             `json:"keepTagRevisions"`
	KeepYoungerThan  metav1.Duration `json:"keepYoungerThan"`
	DryRun           bool            `json:"dryRun"`
}

// PruneReport says what was removed, or would be.
type PruneReport struct {
	Revisions int      `json:"revisions"`
	Images    []string `json:"images"`
	Bytes     int64    `json:"bytes"`
}

var (
	anyDigest = regexp.MustCompile(`sha256:[0-9a-f]{64}`)
	// users are the kinds, by API version, that run images or can be rolled back to.
	users = map[string][]string{
		"v1":                   {"Pod", "ReplicationController"},
		"apps/v1":              {"Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "ControllerRevision"},
		"batch/v1":             {"Job", "CronJob"},
		"apps.openshift.io/v1": {"DeploymentConfig"},
	}
)

// pruning is one run: it marks what is used, and then sweeps the rest.
type pruning struct {
	*Registry
	PruneOptions

	used   sets.Set[string]
	report PruneReport
}

// Prune removes old revisions of tags, and then the images and blobs that no
// stream or workload names. Pushes wait for it. Any doubt stops it before it sweeps.
func (r *Registry) Prune(ctx context.Context, options PruneOptions) (PruneReport, error) {
	p := &pruning{Registry: r, PruneOptions: options, used: sets.New[string]()}
	err := r.disk.locked(true, func() error {
		for _, step := range []func(context.Context) error{p.markWorkloads, p.trimStreams, p.sweepImages, p.markParts, p.sweepDisk} {
			if err := step(ctx); err != nil {
				return fmt.Errorf("pruning: %w", err)
			}
		}
		return nil
	})
	return p.report, err
}

func unreadable(obj client.Object) error {
	if records.Unreadable(obj) {
		return fmt.Errorf("%s is unreadable, so the images that it uses are unknown; delete it first", client.ObjectKeyFromObject(obj))
	}
	return nil
}

// markWorkloads keeps every digest that a workload mentions, in any field.
func (p *pruning) markWorkloads(ctx context.Context) error {
	for version, kinds := range users {
		for _, kind := range kinds {
			for next, more := "", true; more; more = next != "" {
				page := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": version, "kind": kind + "List"}}
				if err := p.Client.List(ctx, page, client.Limit(500), client.Continue(next)); err != nil {
					return err
				}
				for _, item := range page.Items {
					raw, err := item.MarshalJSON()
					if err := errors.Join(err, unreadable(&item)); err != nil {
						return err
					}
					p.used.Insert(anyDigest.FindAllString(string(raw), -1)...)
				}
				next = page.GetContinue()
			}
		}
	}
	return nil
}

func (p *pruning) trimStreams(ctx context.Context) error {
	var list imagev1.ImageStreamList
	if err := p.Client.List(ctx, &list); err != nil {
		return err
	}
	running := p.used.Clone()
	for _, stream := range list.Items {
		if err := unreadable(&stream); err != nil {
			return err
		}
		before := p.report.Revisions
		for i, history := range stream.Status.Tags {
			var kept []imagev1.TagEvent
			for n, event := range history.Items {
				if n < p.KeepTagRevisions || time.Since(event.Created.Time) < p.KeepYoungerThan.Duration || running.Has(event.Image) {
					kept = append(kept, event)
					p.used.Insert(event.Image)
				}
			}
			p.report.Revisions += len(history.Items) - len(kept)
			stream.Status.Tags[i].Items = kept
		}
		if p.report.Revisions > before && !p.DryRun {
			if err := p.Client.Status().Update(ctx, &stream); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pruning) sweepImages(ctx context.Context) error {
	var list imagev1.ImageList
	if err := p.Client.List(ctx, &list); err != nil {
		return err
	}
	for _, image := range list.Items {
		if image.Annotations[imagev1.ManagedByOpenShiftAnnotation] == "" && time.Since(image.CreationTimestamp.Time) < importTime {
			p.used.Insert(image.Name)
		}
		if p.used.Has(image.Name) {
			for _, entry := range image.DockerImageManifests {
				p.used.Insert(entry.Digest)
			}
		}
	}
	for _, image := range list.Items {
		if p.used.Has(image.Name) {
			continue
		}
		if p.report.Images = append(p.report.Images, image.Name); p.DryRun {
			continue
		}
		if err := p.Client.Delete(ctx, &image); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// markParts keeps what is leased, and the parts of every manifest that is kept.
func (p *pruning) markParts(ctx context.Context) error {
	err := p.eachFile("repositories", func(path string, id digest.Digest, info fs.FileInfo) error {
		if strings.Contains(filepath.ToSlash(path), "/"+leases+"/") && time.Since(info.ModTime()) < leaseTime {
			p.used.Insert(id.String())
		}
		return nil
	})
	for _, name := range p.used.UnsortedList() {
		if id := digest.Digest(name); err == nil && id.Validate() == nil {
			err = p.disk.walk(ctx, id, func(_ string, part digest.Digest) error {
				p.used.Insert(part.String())
				return nil
			})
			if errors.Is(err, metadata.ErrInvalid) { // A layer, which has no parts.
				err = nil
			}
		}
	}
	return err
}

func (p *pruning) sweepDisk(context.Context) error {
	sweep := func(path string, id digest.Digest, info fs.FileInfo) error {
		if p.used.Has(id.String()) {
			return nil
		}
		if path == p.disk.blob(id) {
			p.report.Bytes += info.Size()
		}
		if p.DryRun {
			return nil
		}
		return os.RemoveAll(filepath.Dir(path))
	}
	if err := p.eachFile("repositories", sweep); err != nil {
		return err
	}
	return p.eachFile("blobs", sweep)
}

// eachFile visits the links or blobs under a folder. Each is in a folder that is named after its digest.
func (p *pruning) eachFile(folder string, visit func(string, digest.Digest, fs.FileInfo) error) error {
	return filepath.Walk(p.disk.path(folder), func(path string, info fs.FileInfo, err error) error {
		if errors.Is(err, fs.ErrNotExist) { // Uploads come and go.
			return nil
		}
		id := digest.NewDigestFromEncoded(digest.SHA256, filepath.Base(filepath.Dir(path)))
		if err != nil || info.IsDir() || id.Validate() != nil || !slices.Contains([]string{"link", "data"}, info.Name()) {
			return err
		}
		return visit(path, id, info)
	})
}
