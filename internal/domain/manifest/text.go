package manifest

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Joining files leaves their byte-order marks at the start of a line.
var lineEnds = strings.NewReplacer("\r\n\uFEFF", "\n", "\n\uFEFF", "\n", "\r\n", "\n", "\r", "\n")

// ReadText reads a file of at most limit bytes, and returns it as Text does.
func ReadText(name string, r io.Reader, limit int64) (string, error) {
	data, err := readAtMost(name, r, limit, fmt.Sprint(limit>>20, " MiB"))
	if err != nil {
		return "", err
	}
	return Text(name, data)
}

// ReadFile returns the bytes of a file that has at most limit of them. A refusal gives the limit as stated.
func ReadFile(name string, limit int64, stated string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()

	return readAtMost(name, file, limit, stated)
}

func readAtMost(name string, r io.Reader, limit int64, stated string) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %s", name, stated)
	}
	return data, nil
}

// Text returns a file in UTF-8, or in UTF-16 with a byte-order mark, as UTF-8 with LF line ends.
// Any other encoding would be a guess, and is an *Error.
func Text(name string, data []byte) (string, error) {
	decoded, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)

	valid, _, binary := bytes.Cut(decoded, []byte{0})
	if err != nil || binary {
		return "", &Error{name, 1 + bytes.Count(valid, []byte("\n")), "this is not text in UTF-8, or in UTF-16 with a byte-order mark; save the file as UTF-8"}
	}
	return lineEnds.Replace(string(valid)), nil
}
