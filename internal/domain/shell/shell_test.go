//go:build unix

package shell

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAShellReadsBackTheSameWords(t *testing.T) {
	words := []string{"/home/a b/.slipway", "", "it's", "$HOME", "`echo x`", "a;b", "*", "~", "=x", "a\\b", "two\nlines", `"`, "#", "ü", "{a,b}"}
	out, err := exec.Command("sh", "-c", `printf '%s\0' `+Join(words...)).Output()
	if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(out) != want {
		t.Errorf("the shell read %q (%v), want %q", out, err, want)
	}
}

func TestPlainWordsStayPlain(t *testing.T) {
	if got, want := Join("slipway", "--data-dir=/home/a/.slipway"), "slipway --data-dir=/home/a/.slipway"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
