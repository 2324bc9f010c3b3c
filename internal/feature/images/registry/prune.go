package registry

import (
	"context"
	"fmt"
	"time"

	imagev1 "github.com/openshift/api/image/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/kube/backoff"
)

// importTime is how long an import may take between an Image and its tag.
const importTime = 5 * time.Minute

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

// pruning is one run: it marks what is used, and then sweeps the rest.
type pruning struct {
	*Registry
	PruneOptions

	used   sets.Set[string]
	report PruneReport
}

// Prune removes old revisions of tags, and then the images and blobs that nothing
// names. Pushes wait for the second half. Any doubt stops it before it sweeps.
func (r *Registry) Prune(ctx context.Context, options PruneOptions) (PruneReport, error) {
	p := &pruning{Registry: r, PruneOptions: options, used: sets.New[string]()}
	run := func(steps ...func(context.Context) error) error {
		for _, step := range steps {
			if err := step(ctx); err != nil {
				return fmt.Errorf("pruning: %w", err)
			}
		}
		return nil
	}

	if err := run(p.markUsers, p.trimStreams); err != nil {
		return p.report, err
	}
	if p.DryRun {
		err := run(p.sweepImages, p.markParts, p.sweepBlobs)
		return p.report, err
	}

	// A trimmed revision can no longer be tagged or resolved, so a second look finds all who got to it first.
	err := r.disk.exclusive(ctx, func() error {
		return run(p.markUsers, p.markStreams, p.sweepImages, p.markParts, p.sweepBlobs, p.sweepLeftovers)
	})
	return p.report, err
}

func (p *pruning) trimStreams(ctx context.Context) error {
	running := p.used.Clone()
	return each(ctx, p.Client, &imagev1.ImageStreamList{}, func(stream *imagev1.ImageStream) error {
		var removed int
		err := backoff.OnConflict(func() error {
			if removed > 0 { // The last attempt lost to another writer.
				key := client.ObjectKeyFromObject(stream)
				stream = &imagev1.ImageStream{}
				if err := p.Client.Get(ctx, key, stream); err != nil {
					return err
				}
			}

			removed = p.trim(stream, running)
			if removed == 0 || p.DryRun {
				return nil
			}
			return p.Client.Status().Update(ctx, stream)
		})

		p.report.Revisions += removed
		p.markHistory(stream)
		return client.IgnoreNotFound(err)
	})
}

// trim drops the revisions of a stream's tags that are old and not running, and counts them.
func (o PruneOptions) trim(stream *imagev1.ImageStream, running sets.Set[string]) (removed int) {
	keep := max(o.KeepTagRevisions, imagestream.KeptRevisions(stream))
	for i, history := range stream.Status.Tags {
		var kept []imagev1.TagEvent
		for n, event := range history.Items {
			if n < keep || time.Since(event.Created.Time) < o.KeepYoungerThan.Duration || running.Has(event.Image) {
				kept = append(kept, event)
			}
		}

		removed += len(history.Items) - len(kept)
		stream.Status.Tags[i].Items = kept
	}
	return removed
}

func (p *pruning) markStreams(ctx context.Context) error {
	return each(ctx, p.Client, &imagev1.ImageStreamList{}, func(stream *imagev1.ImageStream) error {
		p.markHistory(stream)
		return nil
	})
}

func (p *pruning) markHistory(stream *imagev1.ImageStream) {
	for _, history := range stream.Status.Tags {
		for _, event := range history.Items {
			p.used.Insert(event.Image)
		}
	}
}

func (p *pruning) sweepImages(ctx context.Context) error {
	entries := map[string][]imagev1.ImageManifest{}
	err := each(ctx, p.Client, &imagev1.ImageList{}, func(image *imagev1.Image) error {
		young := p.KeepYoungerThan.Duration
		if image.Annotations[imagev1.ManagedByOpenShiftAnnotation] == "" {
			young = max(young, importTime)
		}
		if time.Since(image.CreationTimestamp.Time) < young {
			p.used.Insert(image.Name)
		}
		entries[image.Name] = image.DockerImageManifests
		return nil
	})
	if err != nil {
		return err
	}

	// A list keeps its entries, which may be lists too.
	for queue := p.used.UnsortedList(); len(queue) > 0; queue = queue[1:] {
		for _, entry := range entries[queue[0]] {
			if !p.used.Has(entry.Digest) {
				p.used.Insert(entry.Digest)
				queue = append(queue, entry.Digest)
			}
		}
	}

	for _, name := range sets.List(sets.KeySet(entries).Difference(p.used)) {
		p.report.Images = append(p.report.Images, name)
		if p.DryRun {
			continue
		}

		if err := p.Client.Delete(ctx, &imagev1.Image{ObjectMeta: metav1.ObjectMeta{Name: name}}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
