// Command pack writes a folder as an image archive, with the settings of a JSON file.
package main

import (
	"encoding/json"
	"errors"
	"log"
	"os"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-project/slipway/internal/domain/imagefile"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 5 {
		log.Fatal("usage: pack FOLDER CONFIG IMAGE-NAME ARCHIVE")
	}
	if err := pack(os.Args[1], os.Args[2], os.Args[3], os.Args[4]); err != nil {
		log.Fatal(err)
	}
}

func pack(folder, configFile, name, archive string) error {
	var config v1.Config
	content, err := os.ReadFile(configFile)
	if err != nil {
		return err
	}
	files := map[string]imagefile.File{}
	if err := errors.Join(json.Unmarshal(content, &config), imagefile.AddFolder(files, "/", folder)); err != nil {
		return err
	}
	image, err := imagefile.Build(runtime.GOARCH, config, files)
	if err != nil {
		return err
	}
	return imagefile.WriteFile(archive, name, image)
}
