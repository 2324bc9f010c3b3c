package redact

import (
	"strings"
	"testing"
)

func TestText(t *testing.T) {
	for _, row := range []struct{ secrets, text, want string }{
		{"test", "the latest tests refuse test.", "the latest tests refuse #."},
		{"x7q", "password x7q is weak", "password # is weak"},
		{"5432", "port 54321, not 5432", "port 54321, not #"},
		{"postgres", "postgresql refuses postgres", "postgresql refuses #"},
		{"a|1", `failed: a valid plan, attempt 1, with pin=1 and "a"`, `failed: a valid plan, attempt 1, with pin=# and "#"`},
		{"hunter2", "xhunter2x", "x#x"},
		{"swordfish", `mysql -pswordfish u%3Aswordfish a\nswordfish`, `mysql -p# u%3A# a\n#`},
		{`a"b&c d`, `a\"b&c d, a\"b\u0026c d, a%22b%26c+d, YSJiJmMgZA==`, "#, #, #, #"},
		{"first line\nsecond line", "bad key: second line", "bad key: #"},
		{"abc-123|123-def", "abc-123-def", "#"},
		{"s3cret|redacted", "s3cret", "#"},
		{"", "nothing", "nothing"},
	} {
		if got, want := Text(row.text, strings.Split(row.secrets, "|")...), strings.ReplaceAll(row.want, "#", Mark); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
