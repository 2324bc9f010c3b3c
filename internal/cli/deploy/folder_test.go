package deploy

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestIgnoredFilesAreNotUploaded(t *testing.T) {
	root := t.TempDir()
	for name, content := range map[string]string{
		".gitignore": "\uFEFF.env\r\n# note\r\nbuild/\r\n*.log\r\n!keep.log\r\n", ".dockerignore": "Dockerfile\ndocs\n!docs/help.txt\n.*ignore\n", ".s2iignore": "test\n",
		"Dockerfile": "", ".env": "", ".git/config": "", "build/a": "", "a.log": "", "keep.log": "", "test/a": "", "docs/a": "", "docs/help.txt": "",
		"lib/.gitignore": "/own\n", "lib/own": "", "lib/.env": "", "own": "",
	} {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("/etc/passwd", filepath.Join(root, "link")); err != nil {
		t.Fatal(err)
	}

	for gitignore, want := range map[bool]string{
		true:  "Dockerfile docs/help.txt keep.log lib lib/.gitignore link->/etc/passwd own",
		false: ".env Dockerfile a.log build build/a docs/help.txt keep.log lib lib/.env lib/.gitignore lib/own link->/etc/passwd own",
	} {
		source := folder{root, gitignore}
		files, err := source.list()
		var upload bytes.Buffer
		if err == nil {
			err = source.archive(&upload, files)
		}
		if err != nil {
			t.Fatal(err)
		}

		var got []string
		entries := tar.NewReader(&upload)
		for header, err := entries.Next(); err == nil; header, err = entries.Next() {
			got = append(got, strings.TrimSuffix(header.Name+"->"+header.Linkname, "->"))
			if header.Mode&0o044 != 0o044 {
				t.Errorf("%s has the mode %o, so the app could not read it", header.Name, header.Mode)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("with gitignore %v: got %q, want %s", gitignore, got, want)
		}
	}
}
