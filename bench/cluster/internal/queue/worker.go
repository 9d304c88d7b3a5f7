package queue

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/gradus-go/gradus/internal/limit"
)

// A Handler makes a run and returns its reply. If ctx ends it should return soon, with what it has.
type Handler func(ctx context.Context, run *Run) ([]byte, error)

// A Run is one that a worker has claimed.
type Run struct {
	Request []byte

	worker *worker
	job    string

	mutex sync.Mutex
	fault error // the first in getting an object
}

// stop is the request on a job's control subject that ends its runs early.
const stop = "stop"

// A worker is one call of Work.
type worker struct {
	*Conn
	handle Handler

	// The last job whose lease was found, when that was, and the server's time then.
	leased             string
	checked, serverNow time.Time

	cache  sync.Map // of objects, by job and name
	cached float64  // bytes
}

// cacheShare is the part of the memory budget in which a worker keeps objects for the next run.
const cacheShare = 1.0 / 16

// Work makes runs, one at a time, until ctx ends. It then gives back the run in progress, and does
// not wait for its handler. It calls ready once it is taking runs.
func (c *Conn) Work(ctx context.Context, handle Handler, ready func()) error {
	for _, subject := range []string{workersSubject, workersSubject + "." + c.versionToken()} {
		presence, err := c.nc.QueueSubscribe(subject, "workers", func(m *nats.Msg) { _ = m.Respond([]byte(c.version())) })
		if err != nil {
			return err
		}
		defer presence.Unsubscribe() //nolint:errcheck // It fails only if the connection has closed.
	}
	w, ready := &worker{Conn: c, handle: handle}, sync.OnceFunc(ready)
	var claims jetstream.Consumer
	var tidied time.Time
	for ctx.Err() == nil {
		if claims == nil {
			if err := c.retry(ctx, func() (err error) { _, claims, err = c.setUp(ctx); return err }); err != nil {
				if ctx.Err() != nil {
					break
				}
				return err
			}
			ready()
		}
		if time.Since(tidied) > c.Lease {
			tidied = time.Now()
			c.removeAbandoned(ctx)
		}
		var claim jetstream.Msg
		err := c.fetch(ctx, claims, 1, func(m jetstream.Msg) { claim = m })
		if claim != nil {
			w.serve(ctx, claim, min(c.Tick, claims.CachedInfo().Config.AckWait/4))
			continue
		}
		w.forget()
		if err != nil {
			claims = nil // the server may have lost it
			pause(ctx, c.Tick/4)
		}
	}
	return nil
}

// serve sees a claim through, and renews it at every beat meanwhile.
func (w *worker) serve(ctx context.Context, claim jetstream.Msg, beat time.Duration) {
	run := &Run{worker: w, job: claim.Subject()[strings.LastIndexByte(claim.Subject(), '.')+1:]}
	meta, err := claim.Metadata()
	if err != nil || !isID(run.job) {
		_ = claim.Term() // no client has sent it
		return
	}
	lapsed, _ := strconv.Atoi(claim.Headers().Get(triesHeader)) // none if it is absent
	lapsed += int(meta.NumDelivered) - 1

	working, abandon := context.WithCancel(ctx)
	defer abandon()
	settled := make(chan bool, 1)
	go func() { settled <- w.settle(working, run, claim, lapsed) }()
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for {
		select {
		case ok := <-settled:
			switch {
			case ok || working.Err() != nil && ctx.Err() == nil:
				_ = claim.Ack() // if this is lost, the run is made again
			case ctx.Err() != nil:
				w.giveBack(ctx, claim, lapsed)
			}
			return // otherwise the claim lapses, which counts as a try
		case <-ctx.Done():
			w.giveBack(ctx, claim, lapsed)
			return
		case <-ticker.C:
			if claim.InProgress() != nil {
				continue
			}
			asking, cancel := context.WithTimeout(ctx, beat)
			if _, err := w.lease(asking, run.job); errors.Is(err, errNoLease) {
				abandon()
			}
			cancel()
		}
	}
}

// giveBack puts a run in the queue again. A negative acknowledgement would count as one of its tries.
func (w *worker) giveBack(ctx context.Context, claim jetstream.Msg, lapsed int) {
	ctx, cancel := parting(ctx)
	defer cancel()
	again := &nats.Msg{Subject: claim.Subject(), Data: claim.Data(), Header: nats.Header{triesHeader: {strconv.Itoa(lapsed)}}}
	for _, name := range []string{versionHeader, runHeader, deadlineHeader, objectHeader} {
		again.Header.Set(name, claim.Headers().Get(name))
	}
	if _, err := w.js.PublishMsg(ctx, again); err == nil {
		_ = claim.DoubleAck(ctx) // at worst the run is made twice
	}
}

// settle makes a run and stores its reply. It reports whether the run can leave the queue.
func (w *worker) settle(ctx context.Context, run *Run, claim jetstream.Msg, lapsed int) bool {
	if leased, err := w.isLeased(ctx, run.job); err != nil {
		return false
	} else if !leased {
		_ = w.remove(ctx, run.job) // or else the next worker does
		return true
	}
	var reply []byte
	var err error
	switch version := claim.Headers().Get(versionHeader); {
	case version != w.version():
		err = fmt.Errorf("a worker of version %q refuses the work of version %.80q", w.version(), version)
	case lapsed >= maxTries:
		err = fmt.Errorf("the run was begun %d times, and each time its worker died or fell silent: it may need more memory than they have; see their logs", lapsed)
	default:
		reply, err = w.make(ctx, run, claim)
	}
	if ctx.Err() != nil {
		return false
	}
	m := w.reply(run.job, claim, reply, err)
	if err = w.spill(ctx, run.job, m); err == nil {
		err = w.publish(ctx, m)
	}
	if err != nil && ctx.Err() == nil {
		err = w.publish(ctx, w.reply(run.job, claim, nil, fmt.Errorf("sending the result: %w", err)))
	}
	return err == nil
}

// isLeased asks the server about a job at most once a tick.
func (w *worker) isLeased(ctx context.Context, job string) (bool, error) {
	if job == w.leased && time.Since(w.checked) < w.Tick {
		return true, nil
	}
	err := w.retry(ctx, func() error {
		info, err := w.lease(ctx, job)
		if w.leased = ""; err == nil {
			w.leased, w.checked, w.serverNow = job, time.Now(), info.TimeStamp
		} else if !errors.Is(err, errNoLease) {
			return err
		}
		return nil
	})
	return job == w.leased, err
}

// make calls the handler, within the job's deadline and until its client asks for the result so far.
func (w *worker) make(ctx context.Context, run *Run, claim jetstream.Msg) (reply []byte, err error) {
	if run.Request, err = w.dataOf(ctx, run.job, claim); err != nil {
		return nil, err
	}
	if deadline, err := time.Parse(time.RFC3339Nano, claim.Headers().Get(deadlineHeader)); err == nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, w.checked.Add(deadline.Sub(w.serverNow)))
		defer cancel()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	control, err := w.nc.Subscribe(controlSubject+run.job, func(m *nats.Msg) {
		if string(m.Data) == stop {
			cancel()
		}
		_ = m.Respond(nil) // the client asks again
	})
	if err != nil {
		return nil, err
	}
	defer control.Unsubscribe() //nolint:errcheck // It fails only if the connection has closed.
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("the run made its worker panic: %v", fault)
		}
		run.mutex.Lock()
		defer run.mutex.Unlock()
		if run.fault != nil { // the handler may have taken it for a fault of the file, and gone on
			err = run.fault
		}
	}()
	return w.handle(ctx, run)
}

func (w *worker) reply(job string, claim jetstream.Msg, data []byte, err error) *nats.Msg {
	outcome, absent := done, absentError("")
	if errors.As(err, &absent) {
		outcome, data = missing, []byte(absent)
	} else if err != nil {
		outcome, data = failed, []byte(err.Error())
	}
	m := w.message(repliesSubject+job, data)
	m.Header.Set(runHeader, claim.Headers().Get(runHeader))
	m.Header.Set(outcomeHeader, outcome)
	return m
}

// Object returns an object of the run's job, which the caller must not change. After an error the
// handler's reply counts for nothing: the run is made again once the object is there, or else fails.
func (r *Run) Object(ctx context.Context, name string) ([]byte, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	w, key := r.worker, [2]string{r.job, name}
	if data, ok := w.cache.Load(key); ok {
		return data.([]byte), nil
	}
	if r.fault != nil {
		return nil, r.fault
	}
	data, err := w.get(ctx, r.job, name)
	if r.fault = err; err != nil {
		return nil, err
	}
	size := float64(len(data))
	if w.cached+size > cacheShare*limit.Memory() {
		w.forget()
	}
	w.cache.Store(key, data)
	w.cached += size
	return data, nil
}

// Failed reports whether a call of Object has.
func (r *Run) Failed() bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.fault != nil
}

func (w *worker) forget() {
	w.cache.Clear()
	w.cached = 0
}
