package apps

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-project/slipway/internal/feature/apps/rollout"
	"github.com/slipway-project/slipway/internal/kube/corepod"
)

// rolloutLog writes what a deployer pod's log would be: the lines that a rollout has recorded, with
// the output of its hooks between them.
type rolloutLog struct {
	kube     kubernetes.Interface
	revision *rollout.Revision
	opts     *appsv1.DeploymentLogOptions
	out      *tail
	// told is the number of the last line that was written.
	told int
}

func (s *rolloutLog) open(ctx context.Context) (io.ReadCloser, error) {
	reader, writer := io.Pipe()
	s.out = &tail{to: writer, keep: s.opts.TailLines}
	go func() {
		if err := s.tell(ctx); err != nil && ctx.Err() == nil {
			s.say(time.Now(), "The log breaks off: "+err.Error()) // The response has begun, so it cannot fail any more.
		}
		_ = writer.CloseWithError(s.out.release())
	}()
	if s.opts.LimitBytes == nil {
		return reader, nil
	}
	return struct {
		io.Reader
		io.Closer
	}{io.LimitReader(reader, *s.opts.LimitBytes), reader}, nil
}

func (s *rolloutLog) tell(ctx context.Context) error {
	if len(s.revision.Record().Story) == 0 {
		s.say(time.Now(), fmt.Sprintf("The rollout of %s is in phase %s", s.revision.Name, s.revision.Phase()))
	}
	for {
		line, ok := s.nextLine()
		switch {
		case ok:
			s.sayLine(line)
			if line.Pod == "" {
				continue
			}
			if err := s.quote(ctx, line.Pod); err != nil {
				return err
			}
		case !s.opts.Follow || s.revision.Finished():
			return nil
		default:
			if err := s.wait(ctx); err != nil {
				return err
			}
		}
	}
}

func (s *rolloutLog) nextLine() (rollout.Line, bool) {
	for _, line := range s.revision.Record().Story {
		if line.N > s.told {
			return line, true
		}
	}
	return rollout.Line{}, false
}

func (s *rolloutLog) sayLine(line rollout.Line) {
	s.told = line.N
	s.say(line.Time, line.Text)
}

// say leaves write errors alone: the client has gone, and the context ends with it.
func (s *rolloutLog) say(at time.Time, text string) {
	switch o := s.opts; {
	case o.SinceTime != nil && at.Before(o.SinceTime.Time), o.SinceSeconds != nil && time.Since(at).Seconds() > float64(*o.SinceSeconds):
	case o.Timestamps:
		fmt.Fprintf(s.out, "%s --> %s\n", at.UTC().Format(time.RFC3339Nano), text)
	default:
		fmt.Fprintf(s.out, "--> %s\n", text)
	}
}

// wait lets a moment pass, and reads the revision again.
func (s *rolloutLog) wait(ctx context.Context) error {
	if err := s.out.release(); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(logPoll):
	}
	rc, err := s.kube.CoreV1().ReplicationControllers(s.revision.Namespace).Get(ctx, s.revision.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if rc.UID != s.revision.UID {
		return fmt.Errorf("%s was replaced", rc.Name)
	}
	s.revision.ReplicationController = rc
	return nil
}

// quote copies the output of a hook's pod and, when following, that of each of its restarts.
func (s *rolloutLog) quote(ctx context.Context, name string) error {
	for quoted := int32(-1); ; {
		pod, err := s.kube.CoreV1().Pods(s.revision.Namespace).Get(ctx, name, metav1.GetOptions{})
		// Whoever may edit the record could name any pod there.
		if apierrors.IsNotFound(err) || err == nil && !s.revision.Owns(pod) {
			if quoted < 0 {
				s.say(time.Now(), fmt.Sprintf("Pod %s is gone, and its output with it", name))
			}
			return nil
		}
		if err != nil {
			return err
		}
		for _, c := range pod.Status.ContainerStatuses {
			if ran := c.State.Waiting == nil || c.LastTerminationState.Terminated != nil; ran && c.RestartCount > quoted {
				quoted = c.RestartCount
				if err := s.copyLog(ctx, pod, s.opts.Follow && c.State.Running != nil); err != nil {
					s.say(time.Now(), fmt.Sprintf("The output of pod %s cannot be read: %v", name, err))
				}
			}
		}
		if !s.opts.Follow || corepod.Ended(pod) {
			return nil
		}
		// The revision was read before the pod, which has not ended: so this line is news of a stall.
		if line, ok := s.nextLine(); ok && line.Pod == "" {
			s.sayLine(line)
		}
		if err := s.wait(ctx); err != nil {
			return err
		}
	}
}

func (s *rolloutLog) copyLog(ctx context.Context, pod *corev1.Pod, follow bool) error {
	opts := podLogOptions(s.opts)
	opts.Follow, opts.Container = follow, pod.Spec.Containers[0].Name
	if s.out.keep == nil {
		opts.TailLines = nil
	}
	if follow {
		if err := s.out.release(); err != nil {
			return err
		}
	}
	log, err := s.kube.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, opts).Stream(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	_, err = io.Copy(s.out, log)
	if s.out.midLine {
		fmt.Fprintln(s.out)
	}
	return err
}

// maxHeld bounds the memory that a large tailLines can take.
const maxHeld = 4 << 20

// tail holds back all but the last lines of what is already past, until it is released.
type tail struct {
	to io.Writer
	// keep is nil once everything passes through.
	keep    *int64
	held    []byte
	midLine bool
}

func (t *tail) Write(p []byte) (int, error) {
	if len(p) > 0 {
		t.midLine = p[len(p)-1] != '\n'
	}
	if t.keep == nil {
		return t.to.Write(p)
	}
	t.held = append(t.held, p...)
	for surplus := int64(bytes.Count(t.held, []byte{'\n'})) - *t.keep; surplus > 0; surplus-- {
		t.held = t.held[bytes.IndexByte(t.held, '\n')+1:]
	}
	if len(t.held) > maxHeld {
		return len(p), t.release()
	}
	return len(p), nil
}

func (t *tail) release() error {
	held := t.held
	if t.keep, t.held = nil, nil; len(held) == 0 {
		return nil
	}
	_, err := t.to.Write(held)
	return err
}
