package operation

import (
	"errors"
	"testing"

	"github.com/slipway-project/slipway/osb"
)

func TestNext(t *testing.T) {
	for o, want := range map[observed]step{
		{}:                                rest,
		{wanted: true}:                    send,
		{wanted: true, unconfirmed: true}: send,
		{wanted: true, unconfirmed: true, different: true}: mitigate,
		{wanted: true, failed: true}:                       rest,
		{wanted: true, failed: true, different: true}:      send,
		{wanted: true, revokeDue: true}:                    send,
		{wanted: true, failed: true, revokeDue: true}:      revoke,
		{unconfirmed: true, revokeDue: true}:               mitigate,
		{unconfirmed: true}:                                rest,
	} {
		if got := next(o); got != want {
			t.Errorf("%+v: got step %d, want %d", o, got, want)
		}
	}
}

// The answers to a first call are tested against a broker. These are for a call that is repeated
// after a crash, when the broker may hold the result of the first.
func TestARepeatedCreateIsNeverTakenToHaveLeftNothing(t *testing.T) {
	for err, want := range map[error]verdict{
		osb.ErrNotSent:          {},
		&osb.Error{Status: 401}: {},
		osb.ErrConcurrency:      {},
		osb.ErrBadRequest:       {orphan: true, final: true},
		osb.ErrConflict:         {orphan: true},
		errors.New("EOF"):       {orphan: true},
	} {
		if got := judge(Create, err, true); got != want {
			t.Errorf("%v: got %+v, want %+v", err, got, want)
		}
	}
}
