package design

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

var (
	link       = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInLinks = regexp.MustCompile(`[^a-z0-9 _-]`)
)

func anchors(text []byte) (names []string) {
	for _, title := range heading.FindAllSubmatch(text, -1) {
		names = append(names, strings.ReplaceAll(notInLinks.ReplaceAllString(strings.ToLower(string(title[1])), ""), " ", "-"))
	}
	return names
}

func TestEveryLinkLeadsSomewhereAndEveryPageIsInTheReadme(t *testing.T) {
	t.Chdir(testcluster.Root())
	pages, _ := filepath.Glob("docs/*.md")
	unlisted := slices.Clone(pages)
	for _, page := range append(pages, "README.md", "CONTRIBUTING.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, found := range link.FindAllStringSubmatch(string(text), -1) {
			target := page
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			if content, err := os.ReadFile(target); err != nil || found[2] != "" && !slices.Contains(anchors(content), found[2]) {
				t.Errorf("%s has the broken link %s", page, found[0][1:])
			}
			if page == "README.md" {
				unlisted = slices.DeleteFunc(unlisted, func(p string) bool { return p == target })
			}
		}
	}
	if len(unlisted) > 0 {
		t.Errorf("the README does not list %v", unlisted)
	}
}
