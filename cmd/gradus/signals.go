package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// echo is how long after a signal another counts as the same request. A closing terminal, systemd
// and timeout each send two at once.
const echo = 500 * time.Millisecond

// interruptions returns the signals that ask for the result so far: Ctrl-C, the SIGTERM of a batch
// scheduler, and a hangup, unless nohup has it ignored.
func interruptions() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

// interruptible returns a context that ends on an interruption. A second one ends the process.
func interruptible() context.Context {
	signalled, stop := signal.NotifyContext(context.Background(), interruptions()...)
	// The cause of this context is plain context.Canceled, by which callers know an interruption.
	ctx, cancel := context.WithCancel(context.Background())
	context.AfterFunc(signalled, func() {
		cancel()
		time.AfterFunc(echo, stop)
	})
	return ctx
}

// surviveClosedPipes makes writing to a closed pipe an error. By default it would end the process,
// even for a line of progress.
func surviveClosedPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }
