package rollout

import (
	"fmt"
	"strings"

	"github.com/slipway-project/slipway/internal/kube/events"
)

// The beginnings of the lines with which a rollout's story ends.
const (
	verdictSuccess   = "Success"
	verdictFailed    = "Failed: "
	verdictCancelled = "Cancelled: "
)

// Outcomes returns how the config's recent rollouts ended, as their records have it. Only the two
// newest revisions can have ended since the last look, and what ended before the config adopted it is no news.
func Outcomes(o Observed) (outcomes []events.Outcome) {
	history := History(o.Config, o.Controllers)
	for _, r := range history[max(0, len(history)-2):] {
		for _, line := range r.Record().Story {
			outcome := events.Outcome{At: line.Time, Failed: line.Text != verdictSuccess}
			if !outcome.Failed {
				outcome.Reason, outcome.Message = "RolloutComplete", fmt.Sprintf("Rolled out %q", r.Name)
			} else if why, ok := strings.CutPrefix(line.Text, verdictFailed); ok {
				outcome.Reason, outcome.Message = "RolloutFailed", fmt.Sprintf("Rollout of %q failed: %s", r.Name, why)
			} else if why, ok := strings.CutPrefix(line.Text, verdictCancelled); ok {
				outcome.Reason, outcome.Message = "RolloutCancelled", fmt.Sprintf("Rollout of %q was cancelled: %s", r.Name, why)
			}
			if outcome.Reason != "" && !line.Time.Before(o.Config.CreationTimestamp.Time) {
				outcomes = append(outcomes, outcome)
			}
		}
	}
	return outcomes
}
