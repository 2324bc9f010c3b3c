package login

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	oauthv1 "github.com/openshift/api/oauth/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/feature/auth/htpasswd"
)

func TestGuessingIsSlowedAndLocksNobodyOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // Its clock moves only when everything waits.
		a := newAttempts()
		took := func(user string, right bool) time.Duration {
			began := time.Now()
			if err := a.try(t.Context(), user, func() bool { return right }); (err == nil) != right || err != nil && !errors.Is(err, ErrWrongPassword) {
				t.Errorf("%s gets %v", user, err)
			}
			return time.Since(began)
		}

		var spent time.Duration
		for range freeTries + 20 {
			spent += took("alice", false)
		}
		if spent != 20*checkEvery {
			t.Errorf("20 guesses past the free ones took %v", spent)
		}
		if alice, bob := took("alice", true), took("bob", true); alice != checkEvery || bob != 0 {
			t.Errorf("the right password took alice %v, and bob %v", alice, bob)
		}

		var guessers sync.WaitGroup
		for range 500 {
			guessers.Go(func() { took("alice", false) })
		}
		synctest.Wait()
		if waited := took("alice", true); waited > time.Minute {
			t.Errorf("behind 500 guesses, alice waited %v", waited)
		}
		guessers.Wait()
	})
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
