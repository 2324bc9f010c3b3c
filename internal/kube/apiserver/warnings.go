package apiserver

import (
	"context"
	"net/http"
	"strings"

	"k8s.io/apiserver/pkg/warning"
)

// withoutDeprecations drops the warnings that the library derives from
// openshift/api's types. They tell of OpenShift's releases, not of Slipway's.
func withoutDeprecations(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r.WithContext(warning.WithWarningRecorder(r.Context(), warningFilter{r.Context()})))
	})
}

type warningFilter struct{ request context.Context }

func (f warningFilter) AddWarning(agent, text string) {
	if !strings.Contains(text, " is deprecated in v4.") {
		warning.AddWarning(f.request, agent, text)
	}
}
