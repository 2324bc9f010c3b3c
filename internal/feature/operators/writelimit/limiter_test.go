package writelimit

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

type rc = corev1.ReplicationController

// echo stores whatever it is sent.
type echo struct{}

func (echo) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	return &http.Response{StatusCode: http.StatusOK, Header: r.Header, Body: io.NopCloser(bytes.NewReader(body))}, err
}

// write makes n writes, and returns how many were refused.
func write(ctx context.Context, t *testing.T, encoding string, n int, pause time.Duration, change func(int, *rc)) (refused int) {
	api := corev1client.NewForConfigOrDie(&rest.Config{QPS: -1, Transport: Transport(echo{}), ContentConfig: rest.ContentConfig{ContentType: encoding}})
	for i := range n {
		time.Sleep(pause)
		obj := &rc{ObjectMeta: metav1.ObjectMeta{Name: "web", ResourceVersion: strconv.Itoa(i), Generation: int64(i)}}
		obj.Status.ObservedGeneration = int64(i)
		change(i, obj)
		if got, err := api.ReplicationControllers("shop").Update(ctx, obj, metav1.UpdateOptions{}); apierrors.IsTooManyRequests(err) {
			refused++
		} else if err != nil || got.Name != obj.Name {
			t.Fatalf("write %d gave %v, %v", i, got, err)
		}
	}
	return refused
}

func same(int, *rc) {}

func TestLoopsAreSlowedAndHonestWorkIsNot(t *testing.T) {
	const quick = 5 * time.Millisecond
	for name, tc := range map[string]struct {
		writes int
		pause  time.Duration
		change func(int, *rc)
		// passes is the most that may get through, or zero for all of them.
		passes int
	}{
		"a rollout of thousands of replicas": {2500, quick, func(i int, o *rc) { o.Spec.Replicas = new(int32(i)) }, 0},
		"a user who keeps changing course":   {500, quick, func(i int, o *rc) { o.Spec.Replicas = new(int32(i % 2)) }, 0},
		"thousands of objects, each alike":   {3000, 0, func(i int, o *rc) { o.Name = fmt.Sprint("web-", i/3) }, 0},
		"one name, made again and again":     {500, quick, func(i int, o *rc) { o.UID = types.UID(strconv.Itoa(i)) }, 0},
		"a poll, for an hour":                {1800, 2 * time.Second, same, 0},
		"a write that never sticks":          {1000, 60 * time.Millisecond, same, 55},
		"the same, with the time in it":      {1000, 60 * time.Millisecond, func(_ int, o *rc) { o.CreationTimestamp = metav1.Now() }, 65},
		"a counter that runs away":           {4000, quick, func(i int, o *rc) { o.Spec.MinReadySeconds = int32(i) }, 3300},
	} {
		for _, encoding := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
			synctest.Test(t, func(t *testing.T) {
				var p Limiter
				refused := write(p.Context(t.Context(), "a controller"), t, encoding, tc.writes, tc.pause, tc.change)
				if honest := tc.passes == 0; honest != (p.Slowed() == nil) || honest && refused > 0 || !honest && tc.writes-refused > tc.passes {
					t.Errorf("%s, in %s: %d of %d writes were refused, and the report is %v", name, encoding, refused, tc.writes, p.Slowed())
				}
			})
		}
	}
}

func TestALoopHoldsUpNothingElseAndIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Limiter
		looping := p.Context(t.Context(), "a controller")
		once := func(ctx context.Context, name string) bool {
			return write(ctx, t, "", 1, 0, func(_ int, o *rc) { o.Name = name }) == 0
		}
		write(looping, t, "", 100, 0, same)
		if err := p.Slowed(); err == nil || !strings.Contains(err.Error(), "a controller rewrites /api/v1/namespaces/shop/replicationcontrollers/web") {
			t.Errorf("the report is %v", err)
		}
		if once(looping, "web") || !once(looping, "other") || !once(p.Context(t.Context(), "another"), "web") || !once(t.Context(), "web") {
			t.Error("only that controller's writes of that object may be refused")
		}
		if time.Sleep(time.Minute); p.Slowed() != nil || !once(looping, "web") {
			t.Error("still slowed after a quiet minute")
		}
		if time.Sleep(time.Hour); p.Slowed() != nil || len(p.accounts) > 0 {
			t.Errorf("%d accounts are kept for good", len(p.accounts))
		}
	})
}
