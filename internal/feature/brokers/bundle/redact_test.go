package bundle

import "testing"

func TestSecretsAreHiddenInEachForm(t *testing.T) {
	var s secrets
	s.add(map[string]any{"db": map[string]any{"admin_pass": `a"b&c-1`, "host": "postgres"}}, false, secretName.MatchString)
	for text, want := range map[string]string{
		"\x1b[31mpostgres refused a\"b&c-1\x1b[0m\n": "postgres refused <redacted>",
		`{"v": "a\"b&c-1", "w": "YSJiJmMtMQ=="}`:     `{"v": "<redacted>", "w": "<redacted>"}`,
		`PGPASSWORD=madeup psql`:                     `PGPASSWORD=<redacted> psql`,
		`{"db_password": "madeup"}`:                  `{"db_password": "<redacted>"}`,
		"password authentication failed":             "password authentication failed",
	} {
		if got := s.clean(text, 100); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := s.clean(`long a"b&c-1`, 5); got != "...cted>" {
		t.Errorf("cutting first would show a part of the secret: %q", got)
	}
}
