package builds

import "testing"

func TestWhichAddressesAPatternMatches(t *testing.T) {
	for _, c := range []struct {
		pattern, uri string
		want         bool
	}{
		{"https://git.invalid/*", "https://git.invalid/team/shop.git", true},
		{"*://*.team.invalid/*", "http://git.team.invalid/shop", true},
		{"ssh://git.invalid/team/*", "git@git.invalid:team/shop.git", true},
		{"https://git.invalid/*", "http://git.invalid/shop", false},
		{"https://*.team.invalid/*", "https://other.invalid/x.team.invalid/shop", false},
		{"https://git.invalid/*", "https://git.invalid@other.invalid/shop", false},
		{"https://git*/*", "https://git.invalid/shop", false},
	} {
		if got := matchesURI(c.pattern, c.uri); got != c.want {
			t.Errorf("%s matches %s: %t", c.pattern, c.uri, got)
		}
	}
}
