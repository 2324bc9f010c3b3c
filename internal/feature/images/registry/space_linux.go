package registry

import "golang.org/x/sys/unix"

// maxReserve bounds the twentieth of the disk that images leave free for etcd, which may share it.
const maxReserve = 1 << 30

// needRoom returns ENOSPC unless the disk can take more of an image.
func (d disk) needRoom() error {
	var stat unix.Statfs_t
	if err := unix.Statfs(string(d), &stat); err != nil {
		return err
	}

	if block := uint64(stat.Bsize); stat.Bavail*block < min(stat.Blocks*block/20, maxReserve) {
		return unix.ENOSPC
	}
	return nil
}
