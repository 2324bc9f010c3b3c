package operation

import (
	"errors"
	"net/http"
	"time"

	"github.com/slipway-project/slipway/osb"
)

// A verdict is what follows from a failure.
type verdict struct {
	// untouched is true if the request certainly had no effect.
	untouched bool
	// orphan is true if what a create may have left must be removed.
	orphan bool
	// final is true if the same request is not sent again.
	final bool
	// relist is true if the catalog is out of date.
	relist     bool
	unusable   bool
	retryAfter time.Duration
}

// judge applies the protocol's rules to a failed call. again says that an earlier call for the
// same thing may have taken effect.
func judge(kind Kind, err error, again bool) verdict {
	var v verdict
	refusal, refused := errors.AsType[*osb.Error](err)
	malformed, _ := errors.AsType[*osb.MalformedError](err)
	switch {
	case errors.Is(err, osb.ErrNotSent):
		v.untouched = true
	case malformed != nil:
		v.orphan = malformed.Status != http.StatusOK
	case !refused:
		v.orphan = true
	default:
		v.untouched = refusal.Status >= 300 && refusal.Status < 500
		v.orphan = !v.untouched
		v.final = errors.Is(err, osb.ErrBadRequest) || (kind == Create && errors.Is(err, osb.ErrConflict)) ||
			(kind == Update && denies(refusal.UpdateRepeatable))
		v.relist = errors.Is(err, osb.ErrMaintenanceInfoConflict)
		v.unusable, v.retryAfter = denies(refusal.InstanceUsable), refusal.RetryAfter
	}
	if kind == Create && again && v.final {
		// The refusal says nothing of the earlier call, and a conflict is with that very call.
		v.untouched, v.orphan, v.final = false, true, !errors.Is(err, osb.ErrConflict)
	}
	v.untouched = v.untouched && !again
	return v.forKind(kind)
}

// judgeAsync applies the protocol's rules to an operation that was accepted and then failed.
func judgeAsync(kind Kind, last *osb.LastOperation) verdict {
	return verdict{orphan: true, final: !last.Interrupted, unusable: denies(last.InstanceUsable)}.forKind(kind)
}

// forKind keeps the two rules that hold whatever the broker says: only a create is ever undone, and
// a removal is never given up.
func (v verdict) forKind(kind Kind) verdict {
	v.orphan = v.orphan && kind == Create
	v.final = v.final && kind != Remove
	return v
}

func denies(flag *bool) bool { return flag != nil && !*flag }
