package rollout

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-project/slipway/internal/domain/podstall"
)

// recordAnnotation holds a revision's Record, as JSON.
const recordAnnotation = "slipway.io/rollout"

// maxStory bounds the record however long a rollout struggles.
const maxStory = 50

// A stage is one part of a rollout. Those of hooks bear the hook's name.
type stage string

const (
	stagePre    stage = "pre"
	stageDrain  stage = "drain"
	stageMid    stage = "mid"
	stageCustom stage = "custom"
	stageScale  stage = "scale"
	stagePost   stage = "post"
)

// A Record is all that a rollout remembers between two steps.
type Record struct {
	Stage   stage     `json:"stage,omitempty"`
	Started time.Time `json:"started,omitzero"`
	// Progressed is when the rollout last got further than it had been before.
	Progressed time.Time `json:"progressed,omitzero"`
	// Remaining is the least work that the stage has had left, counted in pods.
	Remaining *int32 `json:"remaining,omitempty"`
	// Raised is when pods were last added.
	Raised time.Time `json:"raised,omitzero"`
	// Pod is the one pod that may run the stage.
	Pod types.UID `json:"pod,omitempty"`
	// Stall is why the rollout does not get on. The first message of a kind stands until the kind
	// changes, so that a problem that persists causes no more writes.
	Stall podstall.Stall `json:"stall,omitzero"`
	Story []Line         `json:"story,omitempty"`
}

// A Line tells one thing that happened in a rollout.
type Line struct {
	// N counts lines from 1, also across retries. A long story has gaps.
	N    int       `json:"n"`
	Time time.Time `json:"time"`
	Text string    `json:"text"`
	// Pod names a pod whose output belongs after the line.
	Pod string `json:"pod,omitempty"`
}

// Record returns the rollout's record, which is empty if the rollout has not started.
func (r *Revision) Record() Record {
	var record Record
	if json.Unmarshal([]byte(r.Annotations[recordAnnotation]), &record) != nil {
		return Record{}
	}
	return record
}

// tell adds a line to the story, and returns it.
func (r *Record) tell(now time.Time, format string, args ...any) *Line {
	line := Line{N: 1, Time: now, Text: fmt.Sprintf(format, args...)}
	if n := len(r.Story); n > 0 {
		line.N = r.Story[n-1].N + 1
	}
	if len(r.Story) >= maxStory {
		// The beginning and the end of a story tell the most.
		r.Story = slices.Delete(r.Story, maxStory/5, maxStory/5+1)
	}
	r.Story = append(r.Story, line)
	return &r.Story[len(r.Story)-1]
}

func (r *Record) progress(now time.Time) {
	r.Progressed, r.Stall = now, podstall.Stall{}
}
