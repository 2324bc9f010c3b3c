//go:build linux

package kit

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

// unpacked returns the files of an archive of diagnostics, by their names.
func unpacked(t *testing.T, archive string) map[string]string {
	dir := t.TempDir()
	run(t, "tar", "-xzf", archive, "-C", dir, "--strip-components=1")
	files := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(content)
		return err
	}))
	return files
}

const talker = `
{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {PASSWORD: open-sesame-4711}}
---
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: talker}
spec:
  replicas: 1
  template:
    metadata: {labels: {app: talker}}
    spec:
      containers:
      - name: talker
        image: %s
        command: [sh, -c, 'trap "exit 0" TERM; cat /run/secrets/kubernetes.io/serviceaccount/token /var/run/secrets/kubernetes.io/serviceaccount/token; echo; echo "said $PASSWORD"; sleep 3600 & wait']
        envFrom: [{secretRef: {name: key}}]
        env: [{name: INLINE, value: inline-secret-0815}]
`

func TestDiagnosticsHoldLogsAndObjectsAndNoSecret(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p := c.Project(t)
	p.OCWithInput(fmt.Sprintf(talker, c.Busybox(t)), "apply", "-f", "-")
	p.OC("rollout", "status", "dc/talker")
	testcluster.Eventually(t, func() error {
		log, err := p.TryOC("logs", "dc/talker")
		if err == nil && (!strings.Contains(log, "said open-sesame") || !strings.Contains(log, "eyJ")) {
			return fmt.Errorf("the pod has logged %q", log)
		}
		return err
	})

	archive := filepath.Join(t.TempDir(), "diagnostics.tar.gz")
	slipway(t, c, "diagnose", archive)
	files := unpacked(t, archive)
	for name, content := range files {
		if strings.HasPrefix(name, "logs/pods/"+p.Name+"_talker") {
			files["the pod's log"] += content
		}
	}
	for name, want := range map[string]string{
		"the pod's log": "said REDACTED", "logs/kubelet.log": "kubelet", "status.json": "kube-apiserver", "host/proc/meminfo": "MemTotal",
		"objects/events.yaml": "reason:", "objects/nodes.yaml": "DiskPressure", "objects/secrets.yaml": "PASSWORD: REDACTED",
		"objects/deploymentconfigs.apps.openshift.io.yaml": "name: INLINE",
	} {
		if !strings.Contains(files[name], want) {
			t.Errorf("%s lacks %q; missing: %s", name, want, files["missing.txt"])
		}
	}
	for _, secret := range []string{"open-sesame-4711", base64.StdEncoding.EncodeToString([]byte("open-sesame-4711")), "inline-secret-0815", "PRIVATE KEY", "eyJhbGci"} {
		for name, content := range files {
			if strings.Contains(content, secret) {
				t.Errorf("%s holds %q", name, secret)
			}
		}
	}
}
