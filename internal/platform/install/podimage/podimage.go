// Package podimage assembles the image that runs the platform in pods.
package podimage

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-project/slipway/internal/domain/imagefile"
	"github.com/slipway-project/slipway/internal/kube/pki"
	"github.com/slipway-project/slipway/internal/platform/install"
)

var architectures = map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}

// Build returns an image of the slipway program, the slipway-builder beside it, and this machine's certificate authorities.
func Build(program string) (v1.Image, error) {
	authorities, err := pki.SystemAuthorities()
	if err != nil {
		return nil, err
	}
	files := map[string]imagefile.File{
		"tmp/": {Mode: 0o1777}, "etc/": {Mode: 0o755}, "etc/ssl/": {Mode: 0o755}, "etc/ssl/certs/": {Mode: 0o755},
		"etc/ssl/certs/ca-certificates.crt": {Mode: 0o644, Content: authorities},
	}

	var arch string
	for name, path := range map[string]string{"slipway": program, "slipway-builder": filepath.Join(filepath.Dir(program), "slipway-builder")} {
		own, err := architecture(path)
		if err != nil {
			return nil, err
		}
		if arch != "" && own != arch {
			return nil, fmt.Errorf("%s and the slipway-builder beside it are for different architectures", program)
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		arch, files[name] = own, imagefile.File{Mode: 0o755, Content: content}
	}

	config := v1.Config{Entrypoint: []string{"/slipway"}, User: fmt.Sprintf("%d:%[1]d", install.PodUser)}
	return imagefile.Build(arch, config, files)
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
