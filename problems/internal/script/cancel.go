package script

import (
	"context"
	"sync"
	"time"
)

// A cancellation is the context of a script's inner solves. Their graphs are built once, before any caller has
// a context to give, so this one stands for whichever callers are under way. It has ended when all theirs have,
// and so no caller's end stops the work of another.
type cancellation struct {
	mu      sync.Mutex
	callers map[*context.Context]bool
}

// CancelWith has the script's inner solves stop when ctx ends, until release is called.
func (s *Script) CancelWith(ctx context.Context) (release func()) {
	c := &s.cancellation
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.callers == nil {
		c.callers = map[*context.Context]bool{}
	}
	c.callers[&ctx] = true
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.callers, &ctx)
	}
}

func (c *cancellation) Err() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for ctx := range c.callers {
		if err = (*ctx).Err(); err == nil {
			break
		}
	}
	return err
}

// Done is nil, since the solvers only poll Err.
func (*cancellation) Done() <-chan struct{}       { return nil }
func (*cancellation) Deadline() (time.Time, bool) { return time.Time{}, false }
func (*cancellation) Value(any) any               { return nil }
