package unpack

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var roomy = Limits{Bytes: 1 << 20, Files: 100}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tarOf gives each regular file as many x's as its header says.
func tarOf(t *testing.T, headers ...tar.Header) []byte {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for _, header := range headers {
		header.Mode |= 0o644
		must(t, archive.WriteHeader(&header))
		_, err := archive.Write(bytes.Repeat([]byte("x"), int(header.Size)))
		must(t, err)
	}
	must(t, archive.Close())
	return buffer.Bytes()
}

func TestEveryFormatGivesTheSameFile(t *testing.T) {
	plain := tarOf(t, tar.Header{Name: "./app/run", Mode: 0o4755, Size: 2})

	var zipped, gzipped bytes.Buffer
	compressor := gzip.NewWriter(&gzipped)
	_, err := compressor.Write(plain)
	must(t, errors.Join(err, compressor.Close()))

	archive, header := zip.NewWriter(&zipped), &zip.FileHeader{Name: "app/run"}
	header.SetMode(0o755)
	member, err := archive.CreateHeader(header)
	must(t, err)
	_, err = member.Write([]byte("xx"))
	must(t, errors.Join(err, archive.Close()))

	for format, content := range map[string][]byte{"tar": plain, "gzip": gzipped.Bytes(), "zip": zipped.Bytes()} {
		dir := t.TempDir()
		must(t, Archive(bytes.NewReader(content), dir, roomy))
		text, err := os.ReadFile(filepath.Join(dir, "app/run"))
		must(t, err)
		if info, _ := os.Stat(filepath.Join(dir, "app/run")); string(text) != "xx" || info.Mode() != 0o755 {
			t.Errorf("%s: the file holds %q, with the mode %v", format, text, info.Mode())
		}
	}

	if Archive(bytes.NewReader(gzipped.Bytes()[:gzipped.Len()-4]), t.TempDir(), roomy) == nil {
		t.Error("an archive that is cut short was accepted")
	}
	if err := Archive(strings.NewReader(strings.Repeat("text ", 200)), t.TempDir(), roomy); err == nil || !strings.Contains(err.Error(), "not a whole tar or zip") {
		t.Errorf("plain text: %v", err)
	}
}

func TestNothingIsWrittenOutsideTheFolder(t *testing.T) {
	parent := t.TempDir()
	neighbour := filepath.Join(parent, "neighbour")
	must(t, os.WriteFile(neighbour, []byte("mine"), 0o600))
	link := func(name, target string) tar.Header {
		return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
	}

	for name, c := range map[string]struct {
		headers  []tar.Header
		accepted bool
	}{
		"climbing":           {headers: []tar.Header{{Name: "../neighbour", Size: 1}}},
		"absolute":           {headers: []tar.Header{{Name: neighbour, Size: 1}}},
		"through a link":     {headers: []tar.Header{link("up", ".."), {Name: "up/neighbour", Size: 1}}},
		"through an address": {headers: []tar.Header{link("up", parent), {Name: "up/neighbour", Size: 1}}},
		"hard link":          {headers: []tar.Header{{Typeflag: tar.TypeLink, Name: "twin", Linkname: "../neighbour"}}},
		"device":             {headers: []tar.Header{{Typeflag: tar.TypeChar, Name: "null"}}},
		"over a link":        {headers: []tar.Header{link("file", neighbour), {Name: "file", Size: 1}}, accepted: true},
	} {
		dir, err := os.MkdirTemp(parent, "")
		must(t, err)
		if err := Archive(bytes.NewReader(tarOf(t, c.headers...)), dir, roomy); (err == nil) != c.accepted {
			t.Errorf("%s: the error is %v", name, err)
		}
		if text, _ := os.ReadFile(neighbour); string(text) != "mine" {
			t.Fatalf("%s: the neighbour now holds %q", name, text)
		}
	}
}

func TestLimits(t *testing.T) {
	archive := tarOf(t, tar.Header{Name: "a", Size: 6}, tar.Header{Name: "b", Size: 4})
	for limits, want := range map[Limits]error{{Bytes: 10, Files: 2}: nil, {Bytes: 9, Files: 2}: ErrTooLarge, {Bytes: 10, Files: 1}: ErrTooLarge} {
		if err := Archive(bytes.NewReader(archive), t.TempDir(), limits); !errors.Is(err, want) {
			t.Errorf("%+v: got %v, want %v", limits, err, want)
		}
	}
}
