package disk

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func keyOf(text string) string { return buildjob.Digest([]byte(text)).Hex }

func layerOf(text string) buildjob.Layer {
	return buildjob.Layer{Size: int64(len(text)), Digest: buildjob.Digest([]byte(text))}
}

// age makes everything under dir an hour older.
func age(t *testing.T, dir string) {
	for _, file := range list(dir) {
		must(t, os.Chtimes(file.path, time.Time{}, file.used.Add(-time.Hour)))
	}
}

func TestTheCacheKeepsWhatWasUsedLastWithinItsBounds(t *testing.T) {
	const entry = 2 * leastSize
	c := Cache{Dir: t.TempDir(), MaxProject: 2 * entry, MaxTotal: 3 * entry, MaxIdle: 24 * time.Hour}
	store := func(project types.UID, text string) {
		must(t, c.Store(project, keyOf(text), layerOf(text), strings.NewReader(text)))
		age(t, c.Dir)
	}
	has := func(project types.UID, text string, want bool) {
		t.Helper()
		if got := c.Lookup(project, keyOf(text)) != nil; got != want {
			t.Errorf("project %s has %s: %t", project, text, got)
		}
		age(t, c.Dir)
	}

	store("shop", "a")
	store("shop", "b")
	has("other", "a", false)
	has("shop", "a", true)
	store("shop", "c")
	has("shop", "b", false)

	store("other", "d")
	store("other", "e")
	has("shop", "a", false)
	has("shop", "c", true)

	c.MaxIdle = time.Minute
	if c.Trim(); len(list(c.Dir)) > 0 {
		t.Errorf("left after a long time: %v", list(c.Dir))
	}
}

func TestTheCacheRefusesWhatIsNotAsDescribed(t *testing.T) {
	c := NewCache(t.TempDir())
	huge := buildjob.Layer{Size: c.MaxProject}
	for name, attempt := range map[string]struct{ got, want error }{
		"other content": {c.Store("shop", keyOf("a"), layerOf("a"), strings.NewReader("b")), fs.ErrInvalid},
		"a path as key": {c.Store("shop", "../other/key", layerOf("a"), strings.NewReader("a")), fs.ErrInvalid},
		"a huge layer":  {c.Store("shop", keyOf("a"), huge, strings.NewReader("")), ErrTooLarge},
	} {
		if !errors.Is(attempt.got, attempt.want) {
			t.Errorf("%s: got %v, want %v", name, attempt.got, attempt.want)
		}
	}
	if files := list(c.Dir); len(files) > 0 {
		t.Errorf("left: %v", files)
	}
}

func TestAnUploadIsItsProjectsUntilItIsSwept(t *testing.T) {
	uploads := Uploads(t.TempDir())
	needed, err := uploads.Save("shop", strings.NewReader("a"))
	must(t, err)
	orphan, err := uploads.Save("shop", strings.NewReader("b"))
	must(t, err)
	uploads.Sweep(time.Now().Add(time.Hour), func(id string) bool { return id == needed })

	for _, c := range []struct {
		project, id string
		want        bool
	}{{"shop", needed, true}, {"shop", orphan, false}, {"other", needed, false}, {"other", "../shop/" + needed, false}} {
		file, err := uploads.Open(c.project, c.id)
		if (err == nil) != c.want {
			t.Errorf("%+v: %v", c, err)
		} else if err == nil {
			must(t, file.Close())
		}
	}

	// A sparse file stands for uploads that fill the project's share.
	must(t, os.Truncate(list(string(uploads))[0].path, maxWaiting))
	if _, err := uploads.Save("shop", strings.NewReader("c")); !errors.Is(err, ErrNoRoom) {
		t.Errorf("with no room left: %v", err)
	}
}
