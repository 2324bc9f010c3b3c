package console

import (
	"io/fs"
	"regexp"
	"testing"
)

func TestOnlyWebAddressesBecomeLinks(t *testing.T) {
	for address, linked := range map[string]bool{
		"https://a.test/x": true, "HTTP://a.test": true, "javascript:void(0)": false, "data:text/html,x": false,
		"//a.test": false, "/logout": false, "https:": false, "mailto:a@a.test": false,
	} {
		if got := webLink(address); (got != "") != linked {
			t.Errorf("%s gives %q", address, got)
		}
	}
}

// A misspelt ability would hide its control from everyone.
func TestPagesAskForKnownAbilities(t *testing.T) {
	if _, err := parsePages(); err != nil {
		t.Fatal(err)
	}

	asked := 0
	err := fs.WalkDir(files, "pages", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := files.ReadFile(path)
		for _, match := range regexp.MustCompile(`\.Can "([^"]*)"`).FindAllSubmatch(text, -1) {
			if asked++; abilities[string(match[1])] == nil {
				t.Errorf("%s asks for %s", path, match[1])
			}
		}
		return err
	})
	if err != nil || asked == 0 {
		t.Fatalf("found %d questions: %v", asked, err)
	}
}
