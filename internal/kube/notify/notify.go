// Package notify tells a loop that something has changed since it last looked.
package notify

// A Signal is received once for any number of sends that came before. It is also an informer's event handler.
type Signal chan struct{}

// New returns a signal that has not been sent.
func New() Signal { return make(Signal, 1) }

// Send never blocks.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// OnAdd implements cache.ResourceEventHandler.
func (s Signal) OnAdd(any, bool) { s.Send() }

// OnUpdate implements cache.ResourceEventHandler.
func (s Signal) OnUpdate(_, _ any) { s.Send() }

// OnDelete implements cache.ResourceEventHandler.
func (s Signal) OnDelete(any) { s.Send() }
