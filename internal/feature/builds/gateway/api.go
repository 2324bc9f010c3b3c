package gateway

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"time"

	buildv1 "github.com/openshift/api/build/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
	"github.com/slipway-project/slipway/internal/feature/builds/buildspec"
	"github.com/slipway-project/slipway/internal/feature/builds/disk"
	"github.com/slipway-project/slipway/internal/kube/backoff"
)

const maxReport = 64 << 10

func (g *Gateway) routes() *http.ServeMux {
	mux := http.NewServeMux()
	for pattern, serve := range map[string]func(http.ResponseWriter, *http.Request, *session) error{
		"GET " + buildjob.APIPath + "/assignment":   g.getAssignment,
		"GET " + buildjob.APIPath + "/upload":       g.getUpload,
		"GET " + buildjob.APIPath + "/cache/{key}":  g.getCached,
		"PUT " + buildjob.APIPath + "/cache/{key}":  g.putCached,
		"GET " + buildjob.APIPath + "/layers/{hex}": g.getLayer,
		"POST " + buildjob.APIPath + "/report":      g.postReport,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s, _ := r.Context().Value(sessionKey{}).(*session)
			if err := serve(w, r, s); err != nil {
				buildjob.WriteError(w, statusOf(err), err)
			}
		})
	}
	return mux
}

// statusOf tells the errors that end a build from those after which the gate tries again.
func statusOf(err error) int {
	_, failure := errors.AsType[*buildjob.Failure](err)
	if failure || errors.Is(err, fs.ErrInvalid) || errors.Is(err, disk.ErrTooLarge) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err) {
		return http.StatusUnprocessableEntity
	}
	return http.StatusServiceUnavailable
}

func (g *Gateway) getAssignment(w http.ResponseWriter, r *http.Request, s *session) error {
	assignment, err := g.assign(r.Context(), s.build)
	if err != nil {
		return err
	}
	return buildjob.WriteJSON(w, assignment)
}

func (g *Gateway) getUpload(w http.ResponseWriter, r *http.Request, s *session) error {
	file, err := g.Uploads.Open(s.build.Namespace, s.build.Annotations[buildspec.UploadAnnotation])
	if errors.Is(err, fs.ErrNotExist) {
		return buildjob.Fail(buildjob.FetchSourceFailed, errors.New("the upload is gone; start another build"))
	}
	return serveFile(w, r, file, err)
}

func (g *Gateway) getLayer(w http.ResponseWriter, r *http.Request, s *session) error {
	file, err := g.Cache.Open(s.project, r.PathValue("hex"))
	if errors.Is(err, fs.ErrNotExist) {
		return buildjob.Fail("", errors.New("the layer has left the cache during this build; start another"))
	}
	return serveFile(w, r, file, err)
}

func serveFile(w http.ResponseWriter, r *http.Request, file *os.File, err error) error {
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()

	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, file)
	return nil
}

func (g *Gateway) getCached(w http.ResponseWriter, r *http.Request, s *session) error {
	return buildjob.WriteJSON(w, g.Cache.Lookup(s.project, r.PathValue("key")))
}

func (g *Gateway) putCached(_ http.ResponseWriter, r *http.Request, s *session) error {
	var layer buildjob.Layer
	if err := json.Unmarshal([]byte(r.Header.Get(buildjob.LayerHeader)), &layer); err != nil {
		return errors.Join(fs.ErrInvalid, err)
	}
	return g.Cache.Store(s.project, r.PathValue("key"), layer, r.Body)
}

func (g *Gateway) postReport(_ http.ResponseWriter, r *http.Request, s *session) error {
	var report buildjob.Report
	if err := json.NewDecoder(io.LimitReader(r.Body, maxReport)).Decode(&report); err != nil {
		return errors.Join(fs.ErrInvalid, err)
	}

	return backoff.OnConflict(func() error {
		build := &buildv1.Build{}
		if err := g.Client.Get(r.Context(), client.ObjectKeyFromObject(s.build), build); err != nil {
			return err
		}
		if build.UID != s.build.UID || buildspec.Finished(build) {
			return nil
		}

		buildspec.ApplyReport(build, report, time.Now())
		return g.Client.SubResource("details").Update(r.Context(), build)
	})
}
