// Package pause assembles the image that holds a pod's namespaces open, so that
// a node needs no pull to run its first pod.
//
// The program is a few machine instructions rather than Go: it then needs no C
// library whichever way Slipway was built, and costs each pod one page of memory.
package pause

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-project/slipway/internal/domain/imagefile"
)

// Image is the name of the image.
const Image = "localhost/slipway/pause:1"

// Both programs ignore SIGCHLD, which has the kernel reap the orphans of a pod
// that shares its PID namespace, and then sleep for ever.
var (
	amd64 = []byte{
		0x6a, 0x00, 0x6a, 0x00, 0x6a, 0x00, 0x6a, 0x01, // push a sigaction{SIG_IGN}
		0x6a, 0x11, 0x5f, // rdi = SIGCHLD
		0x48, 0x89, 0xe6, // rsi = rsp
		0x31, 0xd2, // rdx = 0
		0x6a, 0x08, 0x41, 0x5a, // r10 = 8
		0x6a, 0x0d, 0x58, 0x0f, 0x05, // rt_sigaction
		0x6a, 0x22, 0x58, 0x0f, 0x05, // pause
		0xeb, 0xf9, // and again
	}
	arm64 = []uint32{
		0xd2800029,             // x9 = SIG_IGN
		0xa9bf7fff, 0xa9bf7fe9, // push a sigaction{x9}
		0xd2800220,             // x0 = SIGCHLD
		0x910003e1,             // x1 = sp
		0xd2800002,             // x2 = 0
		0xd2800103,             // x3 = 8
		0xd28010c8, 0xd4000001, // rt_sigaction
		0xd2800000, 0xd2800001, 0xd2800003, // x0 = x1 = x3 = 0
		0xd2800928, 0xd4000001, // ppoll
		0x17fffffb, // and again
	}
)

// Program returns the executable for a GOARCH.
func Program(arch string) ([]byte, error) {
	var machine elf.Machine
	var code any
	switch arch {
	case "amd64":
		machine, code = elf.EM_X86_64, amd64
	case "arm64":
		machine, code = elf.EM_AARCH64, arm64
	default:
		return nil, fmt.Errorf("the embedded node runs on amd64 and arm64, not %s", arch)
	}
	const base = 0x400000
	headerSize, segmentSize := binary.Size(elf.Header64{}), binary.Size(elf.Prog64{})
	size := uint64(headerSize + segmentSize + binary.Size(code))
	header := elf.Header64{
		Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
		Type:  uint16(elf.ET_EXEC), Machine: uint16(machine), Version: uint32(elf.EV_CURRENT),
		Entry: base + uint64(headerSize+segmentSize), Phoff: uint64(headerSize),
		Ehsize: uint16(headerSize), Phentsize: uint16(segmentSize), Phnum: 1,
	}
	segment := elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Vaddr: base, Filesz: size, Memsz: size, Align: 0x10000}
	var out bytes.Buffer
	for _, part := range []any{header, segment, code} {
		if err := binary.Write(&out, binary.LittleEndian, part); err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}

// WriteArchive writes the image as a docker archive.
func WriteArchive(w io.Writer, arch string) error {
	program, err := Program(arch)
	if err != nil {
		return err
	}
	config := v1.Config{Entrypoint: []string{"/pause"}, User: "65535:65535"}
	image, err := imagefile.Build(arch, config, map[string]imagefile.File{"pause": {Mode: 0o755, Content: program}})
	if err != nil {
		return err
	}
	return imagefile.Write(w, Image, image)
}
