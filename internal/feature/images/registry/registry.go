// Package registry is the integrated registry. Distribution speaks the protocol
// and stores the blobs; the cluster says who may do what, and streams are the tags.
package registry

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/distribution/distribution/v3"
	"github.com/distribution/distribution/v3/configuration"
	"github.com/distribution/distribution/v3/registry/api/errcode"
	"github.com/distribution/distribution/v3/registry/handlers"
	middleware "github.com/distribution/distribution/v3/registry/middleware/registry"
	"github.com/distribution/distribution/v3/registry/storage/driver"
	storagemiddleware "github.com/distribution/distribution/v3/registry/storage/driver/middleware"
	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/images/importer"
	"github.com/slipway-project/slipway/internal/kube/authz"
)

// Options configure a Registry.
type Options struct {
	// Dir holds the data. Replicas must share it.
	Dir string
	// Client reads live, as the platform.
	Client     client.Client
	Authorizer authz.Authorizer
	Importer   *importer.Importer
}

// Registry is an http.Handler for the distribution protocol.
type Registry struct {
	Options

	disk disk
	app  *handlers.App
	// users remembers for a moment whose credentials are whose, since one pull is many requests.
	users  *cache.LRUExpireCache
	tagger *tagger
}

func init() {
	utilruntime.Must(storagemiddleware.Register("guarded", newGuardedDriver))
	utilruntime.Must(middleware.Register("streams",
		func(_ context.Context, inner distribution.Namespace, _ driver.StorageDriver, _ map[string]any) (distribution.Namespace, error) {
			return namespace{inner}, nil
		}))
}

// New opens the registry's folder, making it if need be.
func New(opts Options) (*Registry, error) {
	dir, err := filepath.Abs(opts.Dir)
	if err != nil {
		return nil, err
	}
	r := &Registry{
		Options: opts, disk: disk(dir), users: cache.NewLRUExpireCache(4096),
		tagger: &tagger{client: opts.Client, waiting: map[types.NamespacedName][]tagging{}},
	}

	secret, err := r.uploadSecret()
	if err != nil {
		return nil, fmt.Errorf("opening the registry's folder: %w", err)
	}

	logrus.SetOutput(io.Discard)
	logrus.SetLevel(logrus.ErrorLevel)
	logrus.AddHook(faults{})

	config := &configuration.Configuration{
		Storage: configuration.Storage{"filesystem": {"rootdirectory": dir}, "redirect": {"disable": true}},
		Middleware: map[string][]configuration.Middleware{
			"registry": {{Name: "streams"}},
			"storage":  {{Name: "guarded", Options: configuration.Parameters{"disk": r.disk}}},
		},
	}
	config.HTTP.Secret, config.HTTP.RelativeURLs = string(secret), true
	config.Validation.Manifests.Indexes.Platforms = "none" // It would refuse an index of layers. See verify.
	r.app = handlers.NewApp(context.Background(), config)
	return r, nil
}

// uploadSecret signs the state of uploads, so that any replica can go on with one.
func (r *Registry) uploadSecret() (secret []byte, err error) {
	if err := os.MkdirAll(r.Dir, 0o700); err != nil {
		return nil, err
	}

	// A backup may hold the lock for long, but only of a registry that has its secret.
	path := r.disk.file("upload-secret")
	if secret, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
		return secret, err
	}

	err = r.disk.exclusive(context.Background(), func() error {
		if secret, err = os.ReadFile(path); errors.Is(err, fs.ErrNotExist) {
			secret = []byte(rand.Text())
			return r.disk.write(path, secret)
		}
		return err
	})
	return secret, err
}

// Health fails if nothing could be pushed.
func (r *Registry) Health(context.Context) error {
	err := probeWrite(r.disk.file("health"))
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	if err != nil {
		return fmt.Errorf("the registry cannot write to its folder: %w", err)
	}
	return nil
}

// probeWrite makes a file anew, since rewriting one can succeed on a disk that takes no more.
func probeWrite(path string) error {
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return os.WriteFile(path, []byte("ok"), 0o600)
}

// faults passes on what distribution logs about its own failures, and nothing about its clients'.
type faults struct{}

func (faults) Levels() []logrus.Level { return []logrus.Level{logrus.ErrorLevel} }

func (faults) Fire(entry *logrus.Entry) error {
	if entry.Data["err.code"] == errcode.ErrorCodeUnknown {
		klog.Background().Error(nil, "The registry failed", "repository", entry.Data["vars.name"], "cause", fmt.Sprint(entry.Data["err.detail"]))
	}
	return nil
}

func refuse(w http.ResponseWriter, code errcode.ErrorCode, format string, args ...any) {
	if code == errcode.ErrorCodeUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="slipway"`)
	}
	w.Header().Set("Docker-Distribution-API-Version", "registry/2.0")
	_ = errcode.ServeJSON(w, code.WithMessage(fmt.Sprintf(format, args...))) // Only a client that has left makes this fail.
}
