package registry

import "golang.org/x/sys/unix"

// maxReserve bounds the twentieth of the disk that images leave free for etcd, which may share it.
const maxReserve = 1 << 30

// hasRoom reports whether the disk can take more of an image.
func (d disk) hasRoom() (bool, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(string(d), &stat); err != nil {
		return false, err
	}

	block := uint64(stat.Bsize)
	return stat.Bavail*block >= min(stat.Blocks*block/20, maxReserve), nil
}
