package verbs

import (
	"os"
	"path/filepath"
	"testing"
)

func TestKustomizeKeepsEveryDocumentOfAUTF16File(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, letter := range []byte("apiVersion: v1\r\nkind: Secret\r\nmetadata: {name: a}\r\n---\r\napiVersion: v1\r\nkind: Secret\r\nmetadata: {name: b}\r\n") {
		wide = append(wide, letter, 0)
	}
	dir := t.TempDir()
	for name, content := range map[string][]byte{"two.yaml": wide, "kustomization.yaml": []byte("resources: [two.yaml]")} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	file, err := kustomize(dir)
	if err != nil || len(file.Objects) != 2 {
		t.Fatalf("got %v, %v; want two objects", file, err)
	}
}
