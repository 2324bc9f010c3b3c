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
	_ "github.com/distribution/distribution/v3/registry/storage/driver/filesystem" // Registers the driver.
	"github.com/sirupsen/logrus"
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
	users *cache.LRUExpireCache
}

func init() {
	utilruntime.Must(middleware.Register("streams",
		func(_ context.Context, inner distribution.Namespace, _ driver.StorageDriver, _ map[string]any) (distribution.Namespace, error) {
			return namespace{inner}, nil
		}))
}

// New opens the registry's folder, making it if need be.
func New(opts Options) (*Registry, error) {
	r := &Registry{Options: opts, disk: disk(opts.Dir), users: cache.NewLRUExpireCache(4096)}
	secret, err := r.uploadSecret()
	if err != nil {
		return nil, fmt.Errorf("opening the registry's folder: %w", err)
	}
	logrus.SetOutput(io.Discard)
	logrus.SetLevel(logrus.ErrorLevel)
	logrus.AddHook(faults{})
	config := &configuration.Configuration{
		Storage:    configuration.Storage{"filesystem": {"rootdirectory": opts.Dir}, "redirect": {"disable": true}},
		Middleware: map[string][]configuration.Middleware{"registry": {{Name: "streams"}}},
	}
	config.HTTP.Secret, config.HTTP.RelativeURLs = string(secret), true
	r.app = handlers.NewApp(context.Background(), config)
	return r, nil
}

// uploadSecret signs the state of uploads, so that any replica can go on with one.
func (r *Registry) uploadSecret() (secret []byte, err error) {
	if err := os.MkdirAll(r.Dir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(r.Dir, "upload-secret")
	err = r.disk.locked(true, func() error {
		if secret, err = os.ReadFile(path); errors.Is(err, fs.ErrNotExist) {
			secret = []byte(rand.Text())
			return os.WriteFile(path, secret, 0o600)
		}
		return err
	})
	return secret, err
}

// Health fails if nothing could be pushed.
func (r *Registry) Health(context.Context) error {
	err := r.disk.write(filepath.Join(r.Dir, "health"), content("ok"))
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err // The file's name differs each time.
	}
	if err != nil {
		return fmt.Errorf("the registry cannot write to its folder: %w", err)
	}
	return nil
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
