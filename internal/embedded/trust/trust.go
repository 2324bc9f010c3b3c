// Package trust puts a cluster's authority in this machine's certificate stores, and takes it out again.
package trust

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"

	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

// A Store is a place where programs look for authorities.
type Store interface {
	fmt.Stringer
	// Add replaces the authority of that name.
	Add(ctx context.Context, name string, authority []byte) error
	// Remove reports whether there was one of that name.
	Remove(ctx context.Context, name string) (bool, error)
}

// Name is that of a data folder's authority in every store. It follows from the path alone, and so outlasts a purge.
func Name(dir datadir.Dir) string {
	sum := sha256.Sum256([]byte(dir))
	return fmt.Sprintf("slipway-%x", sum[:5])
}

// systemStore is a folder of authorities, and the command that makes the system's bundle from it.
type systemStore struct {
	folder string
	update []string
}

var systemStores = []systemStore{
	{"/usr/local/share/ca-certificates", []string{"update-ca-certificates", "--fresh"}},   // Debian, Ubuntu
	{"/etc/pki/ca-trust/source/anchors", []string{"update-ca-trust", "extract"}},          // Fedora, RHEL
	{"/etc/ca-certificates/trust-source/anchors", []string{"update-ca-trust", "extract"}}, // Arch
	{"/etc/pki/trust/anchors", []string{"update-ca-certificates", "--fresh"}},             // SUSE
}

// System returns the store that curl, git and most other tools read.
func System() ([]Store, error) {
	for _, store := range systemStores {
		if _, err := os.Stat(store.folder); err == nil {
			return []Store{store}, nil
		}
	}
	return nil, errors.New("this system keeps its authorities in no known place; install ca-certificates, or add what `slipway trust --print` gives yourself")
}

func (s systemStore) String() string { return s.folder }

func (s systemStore) Add(ctx context.Context, name string, authority []byte) error {
	const script = `cat >"$0" && chmod 644 "$0" && PATH=$PATH:/usr/sbin:/sbin "$@"`
	return run(ctx, authority, asRoot(append([]string{"sh", "-c", script, filepath.Join(s.folder, name+".crt")}, s.update...)))
}

func (s systemStore) Remove(ctx context.Context, name string) (bool, error) {
	file := filepath.Join(s.folder, name+".crt")
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	const script = `rm "$0" && PATH=$PATH:/usr/sbin:/sbin "$@"`
	return true, run(ctx, nil, asRoot(append([]string{"sh", "-c", script, file}, s.update...)))
}

// browserStore is the folder of an NSS database.
type browserStore string

// browserFolders are where Chrome, Chromium and Firefox keep theirs, also as snaps and flatpaks.
var browserFolders = []string{
	".pki/nssdb", ".local/share/pki/nssdb", "snap/chromium/current/.pki/nssdb", "snap/chromium/current/.local/share/pki/nssdb",
	".mozilla/firefox/*", ".config/mozilla/firefox/*", "snap/firefox/common/.mozilla/firefox/*", ".var/app/org.mozilla.firefox/.mozilla/firefox/*",
}

// Browsers returns the stores of the browsers that the user has run, who is the same with and without sudo.
func Browsers() ([]Store, error) {
	home, err := os.UserHomeDir()
	if name := sudoUser(); name != "" {
		var account *user.User
		if account, err = user.Lookup(name); err == nil {
			home = account.HomeDir
		}
	}
	if err != nil {
		return nil, err
	}

	var stores []Store
	for _, pattern := range browserFolders {
		databases, _ := fs.Glob(os.DirFS(home), pattern+"/cert9.db")
		for _, database := range databases {
			stores = append(stores, browserStore(filepath.Join(home, filepath.Dir(database))))
		}
	}
	if _, err := exec.LookPath("certutil"); err != nil && len(stores) > 0 {
		return nil, errors.New("changing a browser's authorities needs certutil; run `sudo apt-get install libnss3-tools` (nss-tools on Fedora), or pass --store system")
	}
	return stores, nil
}

func (s browserStore) String() string { return string(s) }

func (s browserStore) certutil(args ...string) []string {
	return asUser(append([]string{"certutil", "-d", "sql:" + string(s)}, args...))
}

func (s browserStore) Add(ctx context.Context, name string, authority []byte) error {
	if _, err := s.Remove(ctx, name); err != nil {
		return err
	}
	return run(ctx, authority, s.certutil("-A", "-a", "-n", name, "-t", "C,,")) // Trusted for servers, and for nothing else.
}

func (s browserStore) Remove(ctx context.Context, name string) (bool, error) {
	// A database that cannot be read must not pass for one that lacks the name.
	if err := run(ctx, nil, s.certutil("-L")); err != nil {
		return false, err
	}
	if present := run(ctx, nil, s.certutil("-L", "-n", name)) == nil; !present {
		return false, nil
	}
	return true, run(ctx, nil, s.certutil("-D", "-n", name))
}

func sudoUser() string {
	if os.Geteuid() != 0 {
		return ""
	}
	return os.Getenv("SUDO_USER")
}

func asRoot(command []string) []string {
	if os.Geteuid() == 0 {
		return command
	}
	return append([]string{"sudo", "--"}, command...)
}

// asUser keeps root from writing in the user's home.
func asUser(command []string) []string {
	if name := sudoUser(); name != "" {
		return append([]string{"sudo", "-u", name, "--"}, command...)
	}
	return command
}

func run(ctx context.Context, stdin []byte, command []string) error {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin = bytes.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", command[0], err, bytes.TrimSpace(out))
	}
	return nil
}
