// Command image assembles the platform's image, with no container engine.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/slipway-project/slipway/internal/domain/imagefile"
	"github.com/slipway-project/slipway/internal/platform/install/podimage"
)

func main() {
	program := flag.String("program", "bin/slipway", "the program to put in the image")
	reference := flag.String("name", "localhost/slipway:dev", "the image's name")
	out := flag.String("out", "dist/slipway.tar", "the archive to write")
	push := flag.Bool("push", false, "also push the image, with the credentials of docker or podman")
	flag.Parse()
	if err := run(*program, *reference, *out, *push); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(program, reference, out string, push bool) error {
	tag, err := name.NewTag(reference)
	if err != nil {
		return err
	}
	image, err := podimage.Build(program)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(out), 0o755); err != nil {
		return err
	}
	if err := imagefile.WriteFile(out, reference, image); err != nil {
		return err
	}
	fmt.Printf("Wrote %s to %s\n", reference, out)
	if !push {
		return nil
	}
	if err := remote.Write(tag, image, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return err
	}
	fmt.Println("Pushed", reference)
	return nil
}
