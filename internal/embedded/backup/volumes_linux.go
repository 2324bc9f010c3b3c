package backup

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	volumesDir = "volumes"
	spoolFile  = scratch + "/volumes.tar"

	// largeFile is the size from which a file is worth copying before the pods are frozen.
	largeFile = 64 << 10
	// settled is longer than any file system's clock takes to tick, so a further write must change such a file's stamp.
	settled = 2 * time.Second
	// spareSpace keeps the spool from filling the disk to where the kubelet evicts pods.
	spareSpace = 384 << 20
	attempts   = 5
)

// volumeCopy copies the volumes in two passes. The first takes the large files while the pods run.
// The second freezes the pods, and takes the whole tree but for the large files that are unchanged.
// It goes to a spool on disk, so that a client that stops reading cannot keep the pods frozen.
type volumeCopy struct {
	*writer

	// root is the data folder. Pods choose their symbolic links, so every path is opened through it.
	root *os.Root
	// saved names the entries of the first pass.
	saved map[stamp]string
	count int
}

func (v *volumeCopy) addLargeFiles(ctx context.Context) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(string(v.Dir), &disk); err != nil || disk.Type == unix.TMPFS_MAGIC {
		return err // In memory, a write to a mapped file leaves no trace in its stamp.
	}

	number := 0
	return walk(ctx, v.root, volumesDir, func(name string, stat *syscall.Stat_t) error {
		if stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Size < largeFile || time.Since(time.Unix(stat.Ctim.Unix())) < settled {
			return nil
		}
		file, err := openUnchanged(v.root, name, stat)
		if err != nil {
			return ignoreChanged(err)
		}
		defer func() { _ = file.Close() }()

		// A write to a mapped page changes the stamp only if the page was clean.
		if err := unix.Fdatasync(int(file.Fd())); err != nil {
			return fmt.Errorf("syncing %s: %w", name, err)
		}

		number++
		entry := fmt.Sprintf("%s/%d", largeFiles, number)
		v.saved[stampOf(stat)] = entry
		return v.add(entry, stat.Size, time.Now(), io.MultiReader(file, zeros{})) // If it shrinks, the entry goes unused.
	})
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// capture writes the spool and etcd's snapshot, as of one moment. A pod that starts meanwhile is
// not frozen, so the result counts only if nothing in any volume has changed by the end.
func (v *volumeCopy) capture(ctx context.Context) (err error) {
	for range attempts {
		if err = v.captureFrozen(ctx); !errors.Is(err, errChanged) {
			return err
		}
	}
	return fmt.Errorf("%w, %d times in a row; try again once fewer pods are starting, and stop whatever else writes to %s", err, attempts, v.Dir.Path(volumesDir))
}

func (v *volumeCopy) captureFrozen(ctx context.Context) (err error) {
	defer func() { err = errors.Join(err, v.Thaw()) }()
	if err := v.Freeze(ctx); err != nil {
		return fmt.Errorf("pausing the pods that have volumes: %w", err)
	}

	file, err := os.Create(v.Dir.Path(spoolFile))
	if err != nil {
		return err
	}
	buffer := bufio.NewWriterSize(file, 1<<20)
	s := &spool{volumeCopy: v, tree: tar.NewWriter(buffer), links: map[stamp]string{}}
	v.count = 0
	before, err := fingerprint(ctx, v.root, s.addEntry)
	if err == nil {
		err = errors.Join(s.tree.Close(), buffer.Flush())
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("copying the volumes: %w", err)
	}

	if err := v.saveEtcd(ctx); err != nil {
		return err
	}

	after, err := fingerprint(ctx, v.root, func(string, *syscall.Stat_t) error { return nil })
	if err == nil && !bytes.Equal(before, after) {
		return errChanged
	}
	return err
}

// fingerprint visits the volumes, and sums up the names and stamps of all in them.
func fingerprint(ctx context.Context, root *os.Root, visit visitor) ([]byte, error) {
	sum := sha256.New()
	err := walk(ctx, root, volumesDir, func(name string, stat *syscall.Stat_t) error {
		_, _ = fmt.Fprintf(sum, "%s\x00%v\x00", name, stampOf(stat))
		return visit(name, stat)
	})
	return sum.Sum(nil), err
}

// spool is one try at the second pass.
type spool struct {
	*volumeCopy

	tree *tar.Writer
	// links holds the first name of each file that has several.
	links map[stamp]string
}

func (s *spool) addEntry(name string, stat *syscall.Stat_t) (err error) {
	if path.Dir(name) == volumesDir {
		s.count++
	}
	header := &tar.Header{
		Format: tar.FormatPAX, Name: name, Mode: int64(stat.Mode & 0o7777),
		Uid: int(stat.Uid), Gid: int(stat.Gid), ModTime: time.Unix(stat.Mtim.Unix()),
	}

	switch kind := stat.Mode & unix.S_IFMT; kind {
	case unix.S_IFREG, unix.S_IFDIR:
		return s.addOpened(header, stat)
	case unix.S_IFSOCK: // Whoever listened makes it again.
		return nil
	case unix.S_IFLNK:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = s.root.Readlink(name); err != nil {
			return asChanged(err)
		}
	default:
		header.Typeflag = specialTypes[kind]
		header.Devmajor, header.Devminor = int64(unix.Major(stat.Rdev)), int64(unix.Minor(stat.Rdev))
	}
	return s.tree.WriteHeader(header)
}

var specialTypes = map[uint32]byte{unix.S_IFIFO: tar.TypeFifo, unix.S_IFCHR: tar.TypeChar, unix.S_IFBLK: tar.TypeBlock}

func (s *spool) addOpened(header *tar.Header, stat *syscall.Stat_t) error {
	file, err := openUnchanged(s.root, header.Name, stat)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if header.PAXRecords, err = readAttributes(file); err != nil {
		return fmt.Errorf("reading the attributes of %s: %w", header.Name, err)
	}

	id := stampOf(stat)
	switch {
	case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
		header.Typeflag = tar.TypeDir
	case s.saved[id] != "":
		header.Typeflag, header.Linkname = tar.TypeLink, s.saved[id]
	case s.links[id] != "":
		header.Typeflag, header.Linkname = tar.TypeLink, s.links[id]
	default:
		header.Typeflag, header.Size = tar.TypeReg, stat.Size
		if stat.Nlink > 1 {
			s.links[id] = header.Name
		}
	}

	if err := s.checkSpace(header); err != nil {
		return err
	}
	if err := s.tree.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(s.tree, file, header.Size)
	return asChanged(err)
}

func (s *spool) checkSpace(header *tar.Header) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(string(s.Dir), &disk); err != nil {
		return err
	}
	if free := int64(disk.Bavail) * disk.Bsize; header.Size > 0 && free-header.Size < spareSpace {
		return fmt.Errorf("the disk of %s has no room for a temporary copy of %s; free %d MiB or more", s.Dir, header.Name, (header.Size+spareSpace-free)>>20+1)
	}
	return nil
}
