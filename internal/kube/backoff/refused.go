package backoff

import (
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// undecided is how Kubernetes' admission plugins say, under the status Forbidden, that they could not tell.
var undecided = regexp.MustCompile(`not yet ready to handle request|status unknown for quota|caches not synchronized|context deadline exceeded|request timed out`)

// Refused tells the cluster's no from a failure to get an answer, after which the same request may succeed.
func Refused(err error) bool {
	switch {
	case apierrors.IsForbidden(err):
		return !undecided.MatchString(err.Error())
	case apierrors.IsInvalid(err):
		return !apierrors.HasStatusCause(err, metav1.CauseTypeInternal)
	}
	return apierrors.IsBadRequest(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) ||
		apierrors.IsMethodNotSupported(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// Raced reports whether a write failed only because someone else wrote first.
func Raced(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// Transient reports whether an error is that of a server that is restarting or busy.
func Transient(err error) bool {
	return utilnet.IsConnectionRefused(err) || utilnet.IsConnectionReset(err) || utilnet.IsProbableEOF(err) || utilnet.IsTimeout(err) ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) || apierrors.IsInternalError(err) ||
		apierrors.IsForbidden(err) && !Refused(err)
}
