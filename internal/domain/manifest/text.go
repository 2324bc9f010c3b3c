package manifest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const byteOrderMark = "\uFEFF"

// Joining files leaves their byte-order marks at the start of a line.
var lineEnds = strings.NewReplacer("\r\n"+byteOrderMark, "\n", "\n"+byteOrderMark, "\n", "\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// Text returns a UTF-8, UTF-16 or UTF-32 file as UTF-8, with LF line ends and
// no byte-order mark. Any other encoding would be a guess, and is an *Error.
func Text(name string, data []byte) (string, error) {
	text := lineEnds.Replace(strings.TrimLeft(string(toUTF8(data)), byteOrderMark))
	text = strings.TrimRight(text, "\x1a") // The end-of-file mark that Windows' copy appends.
	line := 1
	for i, r := range text {
		switch {
		case r == '\n':
			line++
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)):
			return "", &Error{name, line, "this line is not valid UTF-8 or UTF-16; save the file as UTF-8"}
		case r < ' ' && r != '\t':
			return "", &Error{name, line, fmt.Sprintf("this line holds the control character %U; is it a text file?", r)}
		}
	}
	return text, nil
}

// toUTF8 stops at the first unit that is not valid, and leaves an invalid byte in its place.
func toUTF8(data []byte) []byte {
	width, order := unitOf(data)
	if width == 1 {
		return data
	}
	var out []byte
	for len(data) > 0 {
		r, size := nextRune(data, width, order)
		if !utf8.ValidRune(r) {
			return append(out, 0xff)
		}
		out, data = utf8.AppendRune(out, r), data[size:]
	}
	return out
}

func nextRune(data []byte, width int, order binary.ByteOrder) (r rune, size int) {
	switch {
	case len(data) < width:
		return -1, 0
	case width == 4:
		return rune(order.Uint32(data)), 4
	}
	r = rune(order.Uint16(data))
	if utf16.IsSurrogate(r) && len(data) >= 4 {
		if pair := utf16.DecodeRune(r, rune(order.Uint16(data[2:]))); pair != unicode.ReplacementChar {
			return pair, 4
		}
	}
	return r, 2
}

// unitOf tells the encoding as YAML does: by a byte-order mark, or by the zeros around a first ASCII character.
func unitOf(data []byte) (width int, order binary.ByteOrder) {
	switch {
	case len(data) >= 4 && data[0] == 0 && data[1] == 0:
		return 4, binary.BigEndian
	case len(data) >= 4 && data[2] == 0 && data[3] == 0:
		return 4, binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}) || len(data) >= 2 && data[0] == 0:
		return 2, binary.BigEndian
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}) || len(data) >= 2 && data[1] == 0:
		return 2, binary.LittleEndian
	}
	return 1, nil
}
