// Package podimage assembles the image that runs the platform in pods.
package podimage

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-project/slipway/internal/domain/imagefile"
	"github.com/slipway-project/slipway/internal/platform/install"
)

// trustStores are where Linux distributions keep their certificate authorities. Go reads the first.
var trustStores = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"}

var architectures = map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}

// Build returns an image of the slipway program and this machine's certificate authorities.
func Build(program string) (v1.Image, error) {
	arch, err := architecture(program)
	if err != nil {
		return nil, err
	}
	content, err := os.ReadFile(program)
	if err != nil {
		return nil, err
	}
	var authorities []byte
	for _, store := range trustStores {
		if authorities, err = os.ReadFile(store); err == nil {
			break
		}
	}
	if err != nil {
		return nil, errors.New("this machine has no certificate authorities to put in the image; install ca-certificates")
	}
	config := v1.Config{Entrypoint: []string{"/slipway"}, User: fmt.Sprintf("%d:%[1]d", install.PodUser)}
	return imagefile.Build(arch, config, map[string]imagefile.File{
		"slipway": {Mode: 0o755, Content: content},
		"tmp/":    {Mode: 0o1777},
		"etc/":    {Mode: 0o755}, "etc/ssl/": {Mode: 0o755}, "etc/ssl/certs/": {Mode: 0o755},
		trustStores[0]: {Mode: 0o644, Content: authorities},
	})
}

// architecture also checks that the program can run with nothing beside it.
func architecture(program string) (string, error) {
	file, err := elf.Open(program)
	if err != nil {
		return "", fmt.Errorf("%s is not a Linux program: %w", program, err)
	}
	defer func() { _ = file.Close() }()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return "", fmt.Errorf("%s needs shared libraries; build it with `make build`", program)
	}
	arch, known := architectures[file.Machine]
	if !known {
		return "", fmt.Errorf("%s is for %s; only amd64 and arm64 are supported", program, file.Machine)
	}
	return arch, nil
}
