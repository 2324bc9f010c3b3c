// Package loglevel gives each part of one process a log level of its own, which can change while it runs.
package loglevel

import (
	"sync/atomic"

	"github.com/go-logr/logr"
)

// The verbosities of operators' logLevel.
const (
	Debug = 4
	Trace = 6
)

// Level is a verbosity. The zero value is the quietest.
type Level struct{ verbosity atomic.Int64 }

// Set takes effect at once in all of the level's loggers, and reports whether it made a difference.
func (l *Level) Set(verbosity int) bool {
	return l.verbosity.Swap(int64(verbosity)) != int64(verbosity)
}

// Logger returns one that writes where base does, at this level in place of base's.
func (l *Level) Logger(base logr.Logger) logr.Logger {
	return logr.New(sink{l, base.WithCallDepth(2)})
}

type sink struct {
	level *Level
	base  logr.Logger
}

func (sink) Init(logr.RuntimeInfo) {}

func (s sink) Enabled(verbosity int) bool { return int64(verbosity) <= s.level.verbosity.Load() }

func (s sink) Info(_ int, message string, values ...any) { s.base.Info(message, values...) }

func (s sink) Error(err error, message string, values ...any) { s.base.Error(err, message, values...) }

func (s sink) WithValues(values ...any) logr.LogSink {
	return sink{s.level, s.base.WithValues(values...)}
}

func (s sink) WithName(name string) logr.LogSink { return sink{s.level, s.base.WithName(name)} }

func (s sink) WithCallDepth(depth int) logr.LogSink {
	return sink{s.level, s.base.WithCallDepth(depth)}
}
