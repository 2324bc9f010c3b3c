// Package redact hides secret values in a message, and leaves the rest of it readable.
package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// Mark stands for a value that is secret.
const Mark = "<redacted>"

var (
	// commonplace is a value that may well be a part of some other word or number.
	commonplace = regexp.MustCompile(`^(?:.{1,3}|\d{4,7}|[A-Za-z][a-z]{3,9})$`)

	// A word starts after anything but a letter or digit, after an escape, and after a flag such as -p.
	wordStart = regexp.MustCompile(`(?:^|[^\pL\pN]|\\[nrt]|%[[:xdigit:]]{2}|\s-[A-Za-z])$`)
	wordEnd   = regexp.MustCompile(`^(?:$|[^\pL\pN])`)
	// A value is given in quotes, after an equals sign or a colon, or after a word for what it is.
	valueStart = regexp.MustCompile(`(?i)(?:["'=:]|(?:password|secret|token|key|pin)"?:? )$`)
	valueEnd   = regexp.MustCompile(`^(?:$|["'\\@&,;)}\]\s]|\.(?:$|\s))`)
)

// margin is how many bytes beside a value the patterns above need.
const margin = 12

// Text returns text with Mark in place of each secret, also where it is escaped or encoded.
//
// A short word or number is hidden only where it stands by itself: "test" is not hidden in "latest".
// One or two characters are hidden only where they are given as a value, as in pin=7.
func Text(text string, secrets ...string) string {
	hidden := make([]bool, len(text))
	for _, secret := range secrets {
		for form := range forms(secret) {
			cover(hidden, text, form)
		}
	}

	var out strings.Builder
	for i := range len(text) {
		switch {
		case !hidden[i]:
			out.WriteByte(text[i])
		case i == 0 || !hidden[i-1]:
			out.WriteString(Mark)
		}
	}
	return out.String()
}

// forms returns the ways in which a message may hold a secret, or a line of it.
func forms(secret string) map[string]bool {
	asJSON, _ := json.Marshal(secret) // Any string can be encoded.
	quoted := strconv.Quote(secret)
	all := map[string]bool{
		secret: true, string(asJSON[1 : len(asJSON)-1]): true, quoted[1 : len(quoted)-1]: true,
		url.QueryEscape(secret): true, url.PathEscape(secret): true, url.User(secret).String(): true,
		base64.StdEncoding.EncodeToString([]byte(secret)): true,
	}
	for line := range strings.Lines(secret) {
		all[strings.TrimSpace(line)] = true
	}

	delete(all, "")
	return all
}

// cover marks the bytes of text that are form.
func cover(hidden []bool, text, form string) {
	anywhere := !commonplace.MatchString(form)
	opens, closes := wordStart, wordEnd
	if len(form) <= 2 {
		opens, closes = valueStart, valueEnd
	}

	for from := 0; ; {
		n := strings.Index(text[from:], form)
		if n < 0 {
			return
		}
		start, end := from+n, from+n+len(form)

		before, after := text[max(0, start-margin):start], text[end:min(len(text), end+margin)]
		if !anywhere && (!opens.MatchString(before) || !closes.MatchString(after)) {
			from = start + 1
			continue
		}
		for i := start; i < end; i++ {
			hidden[i] = true
		}
		from = end
	}
}

// Values returns the strings and numbers in a value that was decoded from JSON.
func Values(value any) (found []string) {
	switch value := value.(type) {
	case string:
		found = append(found, value)
	case json.Number:
		found = append(found, value.String())
	case []any:
		for _, item := range value {
			found = append(found, Values(item)...)
		}
	case map[string]any:
		for _, item := range value {
			found = append(found, Values(item)...)
		}
	}
	return found
}
