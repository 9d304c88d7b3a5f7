package queue

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A watch is what a client has seen of its job at the last ticks.
type watch struct {
	replied  bool   // since the last tick
	vanished int    // ticks in a row at which the server had none of the open runs, and no reply
	idle     int    // ticks in a row at which no worker held a run
	said     string // the last reason given for waiting
}

// certain is how many ticks in a row must show the same, since a run may be between two hands at one.
const certain = 2

// look adapts the window to the workers, renews a job that the server has lost, and says why one waits.
// If the server does not answer, it leaves that to the next tick.
func (cl *client) look(ctx context.Context) error {
	if cl.nc.IsClosed() {
		return fmt.Errorf("the NATS server: %w", errors.Join(nats.ErrConnectionClosed, cl.nc.LastError()))
	}
	if !cl.nc.IsConnected() {
		return nil
	}
	if claims, err := cl.claims.Info(ctx); err == nil {
		cl.resize(claims)
	}
	if cl.replied {
		cl.watch = watch{}
		return nil
	}
	if cl.vanished++; !cl.hasVanished(ctx) {
		cl.vanished = 0
	}
	if cl.vanished == certain {
		cl.vanished = 0
		return cl.renew(ctx)
	}
	if _, held := cl.ask(ctx, controlSubject+cl.id); held {
		cl.idle, cl.said = 0, ""
	} else if cl.idle++; cl.idle >= certain && !cl.together {
		if reason := cl.whyWaiting(ctx); reason != cl.said {
			cl.said = reason
			cl.Notify(reason)
		}
	}
	return nil
}

// hasVanished reports whether the open runs can no longer end. A worker stores its reply before it
// takes the run off the queue, so one of the two is there at any time, if the queue is looked at first.
func (cl *client) hasVanished(ctx context.Context) bool {
	queue, queueErr := cl.runs.Info(ctx, jetstream.WithSubjectFilter(cl.subject()))
	lease, err := cl.lease(ctx, cl.id)
	if errors.Is(err, errNoLease) || errors.Is(queueErr, jetstream.ErrStreamNotFound) {
		return true
	}
	return err == nil && queueErr == nil && queue.State.Subjects[cl.subject()] == 0 &&
		lease.NumPending == 0 && lease.NumAckPending == 0 && len(cl.replies) == 0
}

// ask returns the answer to an empty request, and whether anyone listens to the subject.
func (c *Conn) ask(ctx context.Context, subject string) (answer string, heard bool) {
	ctx, cancel := context.WithTimeout(ctx, c.Tick)
	defer cancel()
	m, err := c.nc.RequestWithContext(ctx, subject, nil)
	if err != nil {
		return "", !errors.Is(err, nats.ErrNoResponders)
	}
	return string(m.Data), true
}

func (c *Conn) whyWaiting(ctx context.Context) string {
	if _, some := c.ask(ctx, workersSubject+"."+c.versionToken()); some {
		return "waiting for a worker: those there are busy with other jobs, or one has died and its claim has yet to lapse"
	}
	if other, some := c.ask(ctx, workersSubject); some {
		return fmt.Sprintf("waiting for a worker of version %q: one of version %.80q is there, and refuses this job", c.version(), other)
	}
	return `waiting for a worker: start one with "gradus worker --nats URL"`
}
