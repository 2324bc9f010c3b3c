package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	catalogstatus "github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/internal/kube/backoff"
)

// follow tells of an instance, binding or broker until its request is carried out
// or, if it is being deleted, until it is gone. It keeps obj up to date.
func (s *session) follow(ctx context.Context, obj client.Object) error {
	uid, deleting, told := obj.GetUID(), obj.GetDeletionTimestamp() != nil, ""
	hinted := false // The way to abandon a deletion is in every message about it, and is told once.
	judge := func(gone bool) (bool, error) {
		switch gone = gone || obj.GetUID() != uid; {
		case gone && deleting:
			return true, nil
		case gone || !deleting && obj.GetDeletionTimestamp() != nil:
			return true, fmt.Errorf("%q was deleted meanwhile", obj.GetName())
		}
		line, done, err := progress(obj)
		if line != "" && line != told {
			if told = line; hinted {
				line = strings.Replace(line, ". "+catalogstatus.AbandonRemedy, "", 1)
			}
			hinted = hinted || strings.Contains(line, catalogstatus.AbandonRemedy)
			fmt.Fprintf(s.ErrOut, "%s: %s\n", obj.GetName(), printers.EscapeTerminal(line))
		}
		return done, err
	}
	for {
		done, err := s.watchOnce(ctx, obj, judge)
		if done || err != nil && ctx.Err() == nil && !backoff.Transient(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%s: %s", obj.GetName(), cmp.Or(told, "the catalog has not answered"))
		case <-time.After(time.Second):
		}
	}
}

// watchOnce gives judge the present state and each later one, for as long as one watch lasts.
func (s *session) watchOnce(ctx context.Context, obj client.Object, judge func(gone bool) (bool, error)) (bool, error) {
	kind, err := s.GroupVersionKindFor(obj)
	if err != nil {
		return false, err
	}
	empty, err := s.Scheme().New(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err != nil {
		return false, err
	}
	list := empty.(client.ObjectList)
	only := []client.ListOption{client.InNamespace(obj.GetNamespace()), client.MatchingFields{"metadata.name": obj.GetName()}}
	if err := s.List(ctx, list, only...); err != nil {
		return false, err
	}
	items, err := meta.ExtractList(list)
	if err != nil {
		return false, err
	}
	for _, item := range items {
		assign(obj, item)
	}
	if done, err := judge(len(items) == 0); done {
		return true, err
	}
	changes, err := s.Watch(ctx, list, append(only, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}})...)
	if err != nil {
		return false, err
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		if change.Type == watch.Error {
			break
		}
		assign(obj, change.Object)
		if done, err := judge(change.Type == watch.Deleted); done {
			return true, err
		}
	}
	return false, nil
}

func statusOf(obj client.Object) *sc.CommonStatus {
	switch obj := obj.(type) {
	case *sc.ServiceInstance:
		return &obj.Status.CommonStatus
	case *sc.ServiceBinding:
		return &obj.Status.CommonStatus
	}
	return &obj.(sc.Broker).BrokerStatus().CommonStatus
}

// underWay reports whether an object's last request has neither ended nor failed so far. A command
// that is run again then waits for that request, and makes no second one.
func underWay(obj client.Object) bool {
	status := statusOf(obj)
	return status.ReconciledGeneration < obj.GetGeneration() && status.Retry == nil && !meta.IsStatusConditionTrue(status.Conditions, sc.ConditionFailed)
}

// progress says what an object is waiting for, or how its request has ended.
func progress(obj client.Object) (line string, done bool, err error) {
	status := statusOf(obj)
	b, isBinding := obj.(*sc.ServiceBinding)
	rollingOut := isBinding && b.Status.RolloutPending

	if obj.GetDeletionTimestamp() == nil {
		switch ready := meta.FindStatusCondition(status.Conditions, sc.ConditionReady); {
		case status.ObservedGeneration < obj.GetGeneration() || ready == nil:
			return "", false, nil
		case meta.IsStatusConditionTrue(status.Conditions, sc.ConditionFailed):
			return "", true, errors.New(meta.FindStatusCondition(status.Conditions, sc.ConditionFailed).Message)
		case ready.Status == metav1.ConditionTrue && status.ReconciledGeneration >= obj.GetGeneration() && !rollingOut:
			return "", true, nil
		}
	}

	for _, kind := range []string{sc.ConditionRotated, sc.ConditionReady} {
		if c := meta.FindStatusCondition(status.Conditions, kind); c != nil && c.Status != metav1.ConditionTrue {
			line = c.Message
		}
	}
	if retry := status.Retry; line != "" && retry != nil && retry.NotBefore.After(time.Now()) {
		line = fmt.Sprintf("%s (next try at %s)", strings.TrimSuffix(line, "."), retry.NotBefore.Local().Format(time.TimeOnly))
	}
	return line, false, nil
}
