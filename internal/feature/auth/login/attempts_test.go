package login

import (
	"errors"
	"testing"
	"time"

	oauthv1 "github.com/openshift/api/oauth/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/feature/auth/htpasswd"
)

func TestFailuresAreLimitedByName(t *testing.T) {
	a, now := newAttempts(), time.Now()
	try := func(user string, right bool, want error) {
		t.Helper()
		if err := a.try(t.Context(), user, now, func() bool { return right }); !errors.Is(err, want) {
			t.Fatalf("%s gets %v, want %v", user, err, want)
		}
	}
	for range freeTries {
		try("alice", true, nil)
		try("alice", false, ErrWrongPassword)
	}
	try("alice", true, ErrTooManyTries)
	try("bob", true, nil)
	now = now.Add(tryEvery + time.Second)
	try("alice", false, ErrWrongPassword)
	try("alice", true, ErrTooManyTries)
}

func TestATokenEndsWithItsTimeOrItsPassword(t *testing.T) {
	now := time.Now()
	token := &oauthv1.OAuthAccessToken{UserName: "alice", ExpiresIn: 60, ObjectMeta: metav1.ObjectMeta{
		CreationTimestamp: metav1.NewTime(now), Annotations: map[string]string{passwordAnnotation: digest("hash")},
	}}
	for name, c := range map[string]struct {
		accounts htpasswd.Accounts
		age      time.Duration
		live     bool
	}{
		"fresh":        {htpasswd.Accounts{"alice": "hash"}, 59 * time.Second, true},
		"expired":      {htpasswd.Accounts{"alice": "hash"}, 61 * time.Second, false},
		"new password": {htpasswd.Accounts{"alice": "other"}, 0, false},
		"removed":      {htpasswd.Accounts{"bob": "hash"}, 0, false},
	} {
		if got := live(token, c.accounts, now.Add(c.age)); got != c.live {
			t.Errorf("%s: live is %t", name, got)
		}
	}
}
