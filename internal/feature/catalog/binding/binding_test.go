package binding

import (
	"slices"
	"strings"
	"testing"
	"time"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/osb"
)

func TestWhenCredentialsAreRenewed(t *testing.T) {
	now := time.Unix(1_000_000, 0)
	in := func(minutes time.Duration) time.Time { return now.Add(minutes * time.Minute) }
	for told, want := range map[osb.BindingMetadata]time.Time{
		{}:                   {},
		{ExpiresAt: in(100)}: in(80),
		{ExpiresAt: in(100), RenewBefore: in(30)}:  in(30),
		{ExpiresAt: in(100), RenewBefore: in(200)}: in(80),
		{ExpiresAt: in(-5)}:                        in(1),
	} {
		var got time.Time
		if _, renew := lifetime(told, now, time.Minute); renew != nil {
			got = renew.Time
		}
		if !got.Equal(want) {
			t.Errorf("%+v: got %v, want %v", told, got, want)
		}
	}
}

func TestAFailingTransformShowsNoValue(t *testing.T) {
	add := func(expression string) []sc.SecretTransform {
		return []sc.SecretTransform{{AddKey: &sc.AddKeyTransform{Key: "password", JSONPathExpression: &expression}}}
	}
	for _, transforms := range [][]sc.SecretTransform{add("{.absent}"), add("{.password[0]}"), slices.Repeat(add("{.password}{.password}"), 60)} {
		if _, err := transform(map[string]any{"password": "hunter22"}, transforms, nil); err == nil || strings.Contains(err.Error(), "hunter22") {
			t.Errorf("%s: got %v", *transforms[0].AddKey.JSONPathExpression, err)
		}
	}
}
