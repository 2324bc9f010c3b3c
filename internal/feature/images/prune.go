package images

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	imagev1 "github.com/openshift/api/image/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/slipway-project/slipway/internal/feature/images/registry"
)

// PrunePath takes a POST of registry.PruneOptions, and answers with a registry.PruneReport.
// It is part of the API so that it needs no way to the registry, and RBAC guards it.
const PrunePath = "/apis/image.openshift.io/v1/images/" + pruneName + "/prune"

const pruneName = "unused"

type pruneREST struct{ registry *registry.Registry }

func (pruneREST) New() runtime.Object                               { return &imagev1.Image{} }
func (pruneREST) Destroy()                                          {}
func (pruneREST) ConnectMethods() []string                          { return []string{http.MethodPost} }
func (pruneREST) NewConnectOptions() (runtime.Object, bool, string) { return nil, false, "" }

func (p pruneREST) Connect(ctx context.Context, name string, _ runtime.Object, responder rest.Responder) (http.Handler, error) {
	if name != pruneName {
		return nil, apierrors.NewBadRequest("one image cannot be pruned; use " + PrunePath)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var options registry.PruneOptions
		decoder := json.NewDecoder(io.LimitReader(r.Body, 1<<10))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&options); err != nil || options.KeepTagRevisions < 1 || options.KeepYoungerThan.Duration < 0 {
			responder.Error(apierrors.NewBadRequest("the options must be JSON, keep at least one revision of each tag, and have no negative age"))
			return
		}
		report, err := p.registry.Prune(ctx, options)
		if err != nil {
			responder.Error(err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(report) // Only a client that has left makes this fail.
	}), nil
}
