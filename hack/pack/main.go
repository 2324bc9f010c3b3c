// Command pack writes, to standard output, an image that holds one static program.
package main

import (
	"log"
	"os"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-project/slipway/internal/imagefile"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: pack PROGRAM IMAGE-NAME > FILE")
	}
	program, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	config := v1.Config{Entrypoint: []string{"/app"}, User: "1001", ExposedPorts: map[string]struct{}{"8080/tcp": {}}}
	image, err := imagefile.Build(runtime.GOARCH, config, map[string]imagefile.File{"app": {Mode: 0o755, Content: program}})
	if err == nil {
		err = imagefile.Write(os.Stdout, os.Args[2], image)
	}
	if err != nil {
		log.Fatal(err)
	}
}
