package apiserverconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-project/slipway/internal/kube/atomicfile"
)

const (
	// Folder is the store's name in the platform's state folder.
	Folder = "kube-apiserver"

	format    = 1
	stateFile = "state.json"
	// kept is how many good revisions stay on disk, and how many failed ones.
	kept = 5
)

// ErrFormat is the refusal of a file that another version of Slipway wrote.
var ErrFormat = errors.New("is in a format that this version of Slipway does not read")

// Revision is the content of revision-N.json, which never changes.
type Revision struct {
	Format int    `json:"format"`
	Config Config `json:"config"`
	// Forced is the forceRedeploymentReason. A change of it restarts kube-apiserver with the same Config.
	Forced string `json:"forceRedeploymentReason,omitempty"`
}

// State is the content of state.json: what became of the revisions. Only the supervisor writes it.
type State struct {
	Format int `json:"format"`
	// Good lists the revisions that came up, newest first. Revision 0 is the built-in defaults.
	Good   []int32   `json:"good"`
	Failed []Failure `json:"failed,omitempty"`
}

// Failure says why a revision did not come up.
type Failure struct {
	Revision int32     `json:"revision"`
	Time     time.Time `json:"time"`
	Error    string    `json:"error"`
}

// Current returns the revision that came up last.
func (s State) Current() int32 {
	if len(s.Good) == 0 {
		return 0
	}
	return s.Good[0]
}

// Failure returns the failure of a revision, or nil.
func (s State) Failure(revision int32) *Failure {
	if i := slices.IndexFunc(s.Failed, func(f Failure) bool { return f.Revision == revision }); i >= 0 {
		return &s.Failed[i]
	}
	return nil
}

// Untried reports whether the latest revision still waits for its turn.
func (s State) Untried(latest int32) bool { return latest > s.Current() && s.Failure(latest) == nil }

// Candidates lists the revisions to try, in order, until one comes up.
func (s State) Candidates(latest int32) []int32 {
	candidates := slices.Clone(s.Good)
	if s.Untried(latest) {
		candidates = slices.Insert(candidates, 0, latest)
	}
	return slices.Compact(append(candidates, 0))
}

// After returns the state once a revision has come up, following these failures.
func (s State) After(good int32, failures []Failure) State {
	next := State{Format: format, Good: []int32{good}, Failed: slices.Concat(failures, s.Failed)}
	for _, older := range s.Good {
		if older < good {
			next.Good = append(next.Good, older)
		}
	}
	next.Good, next.Failed = next.Good[:min(kept, len(next.Good))], next.Failed[:min(kept, len(next.Failed))]
	return next
}

// Store is the path of the folder of revisions.
type Store string

func (s Store) file(revision int32) string {
	return filepath.Join(string(s), fmt.Sprintf("revision-%d.json", revision))
}

func (s Store) numbers() ([]int32, error) {
	entries, err := os.ReadDir(string(s))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var numbers []int32
	for _, entry := range entries {
		digits := strings.TrimSuffix(strings.TrimPrefix(entry.Name(), "revision-"), ".json")
		if n, err := strconv.ParseInt(digits, 10, 32); err == nil && entry.Name() == filepath.Base(s.file(int32(n))) {
			numbers = append(numbers, int32(n))
		}
	}
	return numbers, err
}

// Latest returns the highest number, or 0 if there is no revision.
func (s Store) Latest() (int32, error) {
	numbers, err := s.numbers()
	return slices.Max(append(numbers, 0)), err
}

// Read returns one revision.
func (s Store) Read(revision int32) (Revision, error) {
	if revision == 0 {
		return Revision{Format: format, Config: Defaults()}, nil
	}
	var r Revision
	err := read(s.file(revision), &r, &r.Format)
	return r, err
}

// Made returns when a revision was stored.
func (s Store) Made(revision int32) (time.Time, error) {
	info, err := os.Stat(s.file(revision))
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}

// Add stores a revision, under a number that has not been used.
func (s Store) Add(config Config, forced string) (int32, error) {
	latest, err := s.Latest()
	if err != nil {
		return 0, err
	}
	state, _ := s.State() // It matters only if someone has deleted revisions.
	latest = max(latest, state.Current())
	for _, failure := range state.Failed {
		latest = max(latest, failure.Revision)
	}
	return latest + 1, write(s.file(latest+1), Revision{Format: format, Config: config, Forced: forced})
}

// State returns the recorded state, which is empty at first.
func (s Store) State() (State, error) {
	var state State
	err := read(filepath.Join(string(s), stateFile), &state, &state.Format)
	if errors.Is(err, fs.ErrNotExist) {
		return State{}, nil
	}
	if err != nil {
		return State{}, err
	}
	return state, nil
}

// Record saves state, and deletes the old revisions that it no longer names.
func (s Store) Record(state State) error {
	if err := write(filepath.Join(string(s), stateFile), state); err != nil {
		return err
	}
	numbers, err := s.numbers()
	for _, n := range numbers {
		if n < slices.Max(numbers) && !slices.Contains(state.Good, n) && state.Failure(n) == nil {
			err = errors.Join(err, os.Remove(s.file(n)))
		}
	}
	return err
}

func read(path string, value any, version *int) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(content, value); err != nil {
		return fmt.Errorf("%s is damaged: %w", filepath.Base(path), err)
	}
	if *version != format {
		return fmt.Errorf("%s %w", filepath.Base(path), ErrFormat)
	}
	return nil
}

// write leaves the old content or the new, whenever it is cut short.
func write(path string, value any) error {
	content, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(path, append(content, '\n'))
}
