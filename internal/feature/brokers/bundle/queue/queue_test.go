package queue

import (
	"slices"
	"testing"
	"time"
)

func TestProjectsTakeTurns(t *testing.T) {
	var order []string
	q := New(func(key string) { order = append(order, key) })
	for i, key := range []string{"a1", "a2", "a3", "a4", "b1", "b2", "c1"} {
		q.Set(key, Entry{State: Waiting, Project: key[:1], Since: time.Unix(int64(i), 0)})
	}
	q.Limit(1, 0)
	for done := 0; done < len(order); done++ {
		if len(order) != done+1 {
			t.Fatalf("%v run at once", order[done:])
		}
		q.Set(order[done], Entry{})
	}
	if want := []string{"a1", "b1", "c1", "a2", "b2", "a3", "a4"}; !slices.Equal(order, want) {
		t.Errorf("got %v, want %v", order, want)
	}
}

func TestNothingStartsWhileNamespacesPileUp(t *testing.T) {
	q := New(func(string) {})
	q.Limit(1, 0)
	for _, key := range []string{"a", "b", "c", "d", "e"} {
		q.Set(key, Entry{State: Leaving})
	}
	if q.Set("new", Entry{State: Waiting}) != Waiting {
		t.Error("it runs beside five terminating sandboxes")
	}
	if q.Set("a", Entry{}); q.Set("new", Entry{State: Waiting}) != Running {
		t.Error("it still waits")
	}
}
