package images

import (
	"time"

	imagev1 "github.com/openshift/api/image/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
)

// Schedule says how often registries are asked.
type Schedule struct {
	// Refresh is the time between imports of a scheduled tag, and the longest wait after a failure.
	Refresh time.Duration
	// Retry is the wait after a first failure. It doubles with each further one.
	Retry time.Duration
}

// DefaultSchedule refreshes as often as OpenShift does.
var DefaultSchedule = Schedule{Refresh: 15 * time.Minute, Retry: 5 * time.Second}

// subject is what an attempt was for: one generation of a tag, or a repository.
type subject struct {
	stream     types.UID
	name       string
	generation int64
}

type attempt struct {
	at time.Time
	// wait is how long to leave it if it failed.
	wait time.Duration
}

type attempts map[subject]attempt

// plan is what to do about a stream now.
type plan struct {
	tags       []imagev1.TagReference
	repository bool
	// tried replaces the stream's attempts once the plan is carried out.
	tried attempts
	// again is when to look next, or zero.
	again time.Duration
}

// fetched returns the origin of a tag whose image has to be fetched.
func fetched(stream *imagev1.ImageStream, tag imagev1.TagReference) (imagestream.Origin, bool) {
	if tag.From == nil || tag.Generation == nil || tag.Reference && tag.From.Kind == imagestream.KindDockerImage {
		return imagestream.Origin{}, false
	}
	origin, err := imagestream.OriginOf(stream, tag.From)
	return origin, err == nil && !origin.Alias
}

func (s Schedule) plan(stream *imagev1.ImageStream, tried attempts, now time.Time) plan {
	p := plan{tried: attempts{}}
	checkedAt, checked := lastCheck(stream)
	for _, tag := range stream.Spec.Tags {
		settled := imagestream.Current(stream, tag.Name) && imagestream.Failure(stream, tag.Name) == nil
		if settled && !tag.ImportPolicy.Scheduled || unused(stream, tag.Name) {
			continue
		}
		origin, ok := fetched(stream, tag)
		if !ok {
			continue
		}

		what := subject{stream.UID, tag.Name, *tag.Generation}
		last, known := tried[what]
		if !known && settled && checked && !checkedAt.After(now) {
			last = attempt{at: checkedAt}
		}

		// Looking at another stream is cheap, so a tag that waits for one does not back off.
		if s.due(&p, what, last, settled, now) || !settled && origin.External == "" {
			p.tags = append(p.tags, tag)
		}
	}

	if importsRepository(stream) && !checked {
		what := subject{stream: stream.UID, name: stream.Spec.DockerImageRepository}
		p.repository = s.due(&p, what, tried[what], false, now)
	}
	return p
}

// due decides whether to try now, and notes in p when to look again. Last is zero if there was no attempt.
func (s Schedule) due(p *plan, what subject, last attempt, settled bool, now time.Time) bool {
	known := !last.at.IsZero()
	wait := last.wait
	if settled {
		wait, last.wait = s.Refresh, s.Retry
	}

	due := !known || !now.Before(last.at.Add(wait))
	if due {
		last = attempt{at: now, wait: s.Retry}
		if known && !settled {
			last.wait = min(2*wait, s.Refresh)
		}
		wait = last.wait
	}

	p.tried[what] = last
	if left := last.at.Add(wait).Sub(now); p.again == 0 || left < p.again {
		p.again = left
	}
	return due
}
