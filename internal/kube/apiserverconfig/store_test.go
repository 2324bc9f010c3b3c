package apiserverconfig

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func put(t *testing.T, s Store, name, content string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(string(s), name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestFormatOneStaysReadable(t *testing.T) {
	s := Store(t.TempDir())
	put(t, s, "revision-2.json", `{"format": 1, "forceRedeploymentReason": "again", "config": {
		"servingInfo": {"minTLSVersion": "VersionTLS12", "cipherSuites": ["A", "B"]}, "corsAllowedOrigins": ["^a{1,2}$"],
		"auditConfig": {"profile": "None", "customRules": [{"group": "g", "profile": "Default"}]},
		"apiServerArguments": {"audit-log-maxsize": ["5"]}}}`)
	put(t, s, "state.json", `{"format": 1, "good": [2, 1], "failed": [{"revision": 3, "time": "2026-01-02T03:04:05Z", "error": "no"}]}`)
	revision, err := s.Read(2)
	if err != nil || revision.Forced != "again" {
		t.Fatal(revision, err)
	}
	want := []string{
		"--audit-log-maxbackup=3", "--audit-log-maxsize=5", "--audit-log-path=log", "--audit-policy-file=policy",
		`--cors-allowed-origins="^a{1,2}$"`, "--tls-cipher-suites=A", "--tls-cipher-suites=B", "--tls-min-version=VersionTLS12",
	}
	if diff := cmp.Diff(want, revision.Config.Flags("policy", "log")); diff != "" {
		t.Error(diff)
	}
	if state, err := s.State(); err != nil || state.Current() != 2 || state.Failure(3).Error != "no" {
		t.Error(state, err)
	}
	if next, err := s.Add(Defaults(), ""); next != 4 || err != nil {
		t.Errorf("the next revision is %d (%v), although 3 has been used", next, err)
	}
	put(t, s, "state.json", `{"format": 2}`)
	if _, err := s.State(); !errors.Is(err, ErrFormat) {
		t.Errorf("a later format gives %v", err)
	}
}

func TestCandidates(t *testing.T) {
	for name, tc := range map[string]struct {
		state  State
		latest int32
		want   []int32
	}{
		"first start":          {State{}, 1, []int32{1, 0}},
		"settled":              {State{Good: []int32{2, 1}}, 2, []int32{2, 1, 0}},
		"new revision":         {State{Good: []int32{2, 1}}, 4, []int32{4, 2, 1, 0}},
		"failed one":           {State{Good: []int32{2}, Failed: []Failure{{Revision: 3}}}, 3, []int32{2, 0}},
		"good one gone bad":    {State{Good: []int32{2, 1}}.After(1, []Failure{{Revision: 2}}), 2, []int32{1, 0}},
		"only defaults are ok": {State{Good: []int32{1}}.After(0, []Failure{{Revision: 1}}), 1, []int32{0}},
	} {
		if got := tc.state.Candidates(tc.latest); !slices.Equal(got, tc.want) {
			t.Errorf("%s: %v; want %v", name, got, tc.want)
		}
	}
}

func TestFiveGoodAndFiveFailedRevisionsAreKept(t *testing.T) {
	s, state := Store(t.TempDir()), State{}
	for range 20 {
		n, err := s.Add(Defaults(), "")
		if n <= 8 {
			state = state.After(n, nil)
		} else {
			state = state.After(8, []Failure{{Revision: n}})
		}
		if err := errors.Join(err, s.Record(state)); err != nil {
			t.Fatal(err)
		}
	}
	numbers, _ := s.numbers()
	if slices.Sort(numbers); !slices.Equal(numbers, []int32{4, 5, 6, 7, 8, 16, 17, 18, 19, 20}) {
		t.Errorf("kept %v", numbers)
	}
}
