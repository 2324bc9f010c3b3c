package images

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	imagev1 "github.com/openshift/api/image/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/slipway-project/slipway/internal/feature/images/registry"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

// PrunePath takes a POST of registry.PruneOptions, and answers with a registry.PruneReport.
// It is part of the API so that it needs no way to the registry, and RBAC guards it.
const PrunePath = "/apis/image.openshift.io/v1/images/" + pruneName + "/prune"

const pruneName = "unused"

func pruneREST(integrated *registry.Registry) rest.Storage {
	serve := func(ctx context.Context, name string, w http.ResponseWriter, r *http.Request, _ rest.Responder) error {
		if name != pruneName {
			return apierrors.NewBadRequest("one image cannot be pruned; use " + PrunePath)
		}

		var options registry.PruneOptions
		decoder := json.NewDecoder(io.LimitReader(r.Body, 1<<10))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&options); err != nil || options.KeepTagRevisions < 1 || options.KeepYoungerThan.Duration < 0 {
			return apierrors.NewBadRequest("the options must be JSON, keep at least one revision of each tag, and have no negative age")
		}

		report, err := integrated.Prune(ctx, options)
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(report) // Only a client that has left makes this fail.
		return nil
	}
	return apiserver.Connect[*imagev1.Image]{Method: http.MethodPost, Serve: serve}
}
