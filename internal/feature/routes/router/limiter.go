package router

import (
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/slipway-project/slipway/internal/feature/routes/admit"
)

// maxClients bounds the addresses that a route's limiter remembers. New ones are refused past it.
const maxClients = 100_000

// limiter enforces one route's rate limits on each client address. A nil one admits everything.
type limiter struct {
	limits admit.Limits

	mu      sync.Mutex
	clients map[netip.Addr]*usage
	sweptAt time.Time
}

// usage is what one address has been granted lately.
type usage struct {
	active   int
	lastSeen time.Time
	// requests has the oldest first, and connections goes by the client's port.
	requests    []time.Time
	connections map[uint16]time.Time
}

func newLimiter(limits admit.Limits) *limiter {
	return &limiter{limits: limits, clients: map[netip.Addr]*usage{}}
}

// acquire reports whether a client may go ahead. One that may must call release when it has finished.
func (l *limiter) acquire(client netip.AddrPort, now time.Time) bool {
	if l == nil {
		return true
	}
	l.mu.Lock()
	defer l.mu.Unlock()

	u := l.usageOf(client.Addr(), now)
	if u == nil {
		return false
	}

	_, connected := u.connections[client.Port()]
	if reached(u.active, l.limits.Concurrent) || reached(len(u.requests), l.limits.Requests) || !connected && reached(len(u.connections), l.limits.Connections) {
		return false
	}

	u.active++
	u.lastSeen = now
	if l.limits.Requests > 0 {
		u.requests = append(u.requests, now)
	}
	if l.limits.Connections > 0 && !connected {
		u.connections[client.Port()] = now
	}
	return true
}

func reached(used, limit int) bool { return limit > 0 && used >= limit }

// usageOf forgets what is too old to count. It returns nil if there is no room for a new client.
func (l *limiter) usageOf(client netip.Addr, now time.Time) *usage {
	if now.Sub(l.sweptAt) > admit.RequestWindow {
		l.sweptAt = now
		maps.DeleteFunc(l.clients, func(_ netip.Addr, u *usage) bool { return u.active == 0 && now.Sub(u.lastSeen) > admit.RequestWindow })
	}

	u := l.clients[client]
	if u == nil && len(l.clients) >= maxClients {
		return nil
	}
	if u == nil {
		u = &usage{connections: map[uint16]time.Time{}}
		l.clients[client] = u
	}

	expired, _ := slices.BinarySearchFunc(u.requests, now.Add(-admit.RequestWindow), time.Time.Compare)
	u.requests = u.requests[expired:]
	// Old connections matter only at the limit, and finding them takes a pass over all.
	if reached(len(u.connections), l.limits.Connections) {
		maps.DeleteFunc(u.connections, func(_ uint16, at time.Time) bool { return now.Sub(at) > admit.ConnectionWindow })
	}
	return u
}

func (l *limiter) release(client netip.AddrPort) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clients[client.Addr()].active--
}
