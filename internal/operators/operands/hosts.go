package operands

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
)

const (
	// otherHosts is containerd's name for the hosts that have no folder of their own.
	otherHosts = "_default"
	hostsFile  = "hosts.toml"

	// containerd has no setting that refuses a registry. Nothing can listen on port 0, and the path shows in the pod's events.
	refusedHost = `server = "http://127.0.0.1:0/refused-by-registrySources-of-images.config.openshift.io"` + "\n"
	usualHost   = "# Allowed, with containerd's usual settings.\n"
	insecure    = "server = \"http://%[1]s\"\n\n[host.\"https://%[1]s\"]\nskip_verify = true\n"
)

// hostsFiles translates registry sources into containerd's settings, by host. containerd knows no
// wildcards and no repositories, and whoever sets such an entry is told what becomes of it.
func hostsFiles(sources configv1.RegistrySources) map[string]string {
	files := map[string]string{}
	exact := func(entry string) bool {
		return !strings.ContainsAny(entry, "*/") && filepath.IsLocal(entry) && entry != "."
	}
	for _, entry := range sources.AllowedRegistries {
		files[otherHosts] = refusedHost
		if host, _, _ := strings.Cut(entry, "/"); exact(host) {
			files[host] = usualHost
		}
	}
	for _, host := range sources.InsecureRegistries {
		if exact(host) && (files[otherHosts] == "" || files[host] != "") {
			files[host] = fmt.Sprintf(insecure, host)
		}
	}
	for _, host := range sources.BlockedRegistries {
		if exact(host) {
			files[host] = refusedHost
		}
	}
	return files
}

// writeHosts makes dir hold these sources and no others. containerd reads it at every pull.
func writeHosts(dir string, sources configv1.RegistrySources) error {
	files := hostsFiles(sources)
	for host, content := range files {
		path := filepath.Join(dir, host, hostsFile)
		if old, err := os.ReadFile(path); err == nil && string(old) == content {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path+".new", []byte(content), 0o600); err != nil {
			return err
		}
		if err := os.Rename(path+".new", path); err != nil {
			return err
		}
	}
	present, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range present {
		if files[entry.Name()] == "" {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
