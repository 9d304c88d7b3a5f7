package queue

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A Job is a number of runs, and the objects that they may ask for. Its functions are called one at a time.
type Job struct {
	Runs    int
	Request func(run int) ([]byte, error)
	// Done is called once for each run that ends. Its error says why no worker could make the run.
	Done func(run int, reply []byte, err error)

	// Objects, unless nil, returns the source of each object that is known so far.
	Objects func() map[string]func() ([]byte, error)
	// Discover, unless nil, is called when a run has asked for another object, to make those of that run known.
	Discover func(run int)

	// Grace is how long, after the context has ended, the runs in progress have to reply with what they have.
	Grace time.Duration

	together bool // all runs must be in the queue at once
}

// A job has a window of runs in the queue or in progress: two for each worker, so that none idles and
// yet another user's job soon has its turn, and a few for workers that are about to come.
const (
	spareRuns = 8
	maxWindow = 1 << 14
)

// A client is one call of Run.
type client struct {
	*Conn
	Job
	id       string
	deadline string // for deadlineHeader
	replies  chan jetstream.Msg

	runs   jetstream.Stream
	claims jetstream.Consumer
	window int

	next     int         // the first run that has not been sent
	open     map[int]int // the runs that have been sent and have not ended, and how often each lacked an object
	uploaded map[string]bool
	watch
}

// Run hands out the job's runs, and returns when all have ended or ctx has. The runs are bound by ctx's
// deadline too. Whatever the outcome, it removes the job from the server.
func (c *Conn) Run(ctx context.Context, job Job) error {
	cl := &client{Conn: c, Job: job, id: rand.Text(), open: map[int]int{}, replies: make(chan jetstream.Msg, 2*maxWindow)}
	listening, stopListening := context.WithCancel(context.WithoutCancel(ctx))
	var listener sync.WaitGroup
	defer func() {
		stopListening()
		listener.Wait()
		ctx, cancel := parting(ctx)
		defer cancel()
		if err := c.remove(ctx, cl.id); err != nil {
			c.Notify(fmt.Sprintf("the job is left to expire, after a failure in %v", err))
		}
	}()
	c.removeAbandoned(ctx)
	if err := cl.establish(ctx); err != nil {
		return err
	}
	listener.Go(func() { cl.listen(listening) })
	err := cl.serve(ctx)
	if ctx.Err() != nil && err != nil {
		cl.windUp(ctx)
		return ctx.Err()
	}
	return err
}

// establish creates whatever the server lacks of the job, but for its objects and its runs.
func (cl *client) establish(ctx context.Context) error {
	cl.uploaded = map[string]bool{}
	return cl.retry(ctx, func() error {
		runs, claims, err := cl.setUp(ctx)
		if err != nil {
			return err
		}
		cl.runs, cl.claims = runs, claims
		cl.resize(claims.CachedInfo())
		asked := time.Now()
		lease, err := cl.js.CreateOrUpdateConsumer(ctx, repliesStream, jetstream.ConsumerConfig{
			Durable: cl.id, FilterSubject: repliesSubject + cl.id, AckWait: 2 * cl.Tick, MaxAckPending: -1, InactiveThreshold: cl.Lease,
		})
		if err != nil {
			return err
		}
		if deadline, ok := ctx.Deadline(); ok {
			cl.deadline = lease.CachedInfo().TimeStamp.Add(deadline.Sub(asked)).Format(time.RFC3339Nano)
		}
		_, err = cl.js.CreateOrUpdateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: storePrefix + cl.id, TTL: expiry})
		return err
	})
}

func (cl *client) resize(claims *jetstream.ConsumerInfo) {
	if cl.window = min(maxWindow, 2*(claims.NumWaiting+claims.NumAckPending)+spareRuns); cl.together {
		cl.window = cl.Runs
	}
}

// listen passes the replies on. Its requests keep the lease, however long the client is busy otherwise.
func (cl *client) listen(ctx context.Context) {
	cl.receive(ctx, cl.id, func(m jetstream.Msg) {
		select {
		case cl.replies <- m:
		case <-ctx.Done():
		}
	})
}

// serve keeps the window full until every run has ended.
func (cl *client) serve(ctx context.Context) error {
	ticker := time.NewTicker(cl.Tick)
	defer ticker.Stop()
	err := cl.upload(ctx)
	for err == nil && (cl.next < cl.Runs || len(cl.open) > 0) {
		if len(cl.replies) == 0 { // otherwise they go first, so that the next runs are sent together
			if err = cl.fill(ctx); err != nil {
				break
			}
		}
		select {
		case m := <-cl.replies:
			err = cl.take(ctx, m)
		case <-ticker.C:
			err = cl.look(ctx)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

func (cl *client) fill(ctx context.Context) error {
	var fresh []int
	for ; cl.next < cl.Runs && len(cl.open) < cl.window; cl.next++ {
		cl.open[cl.next], fresh = 0, append(fresh, cl.next)
	}
	return cl.send(ctx, fresh...)
}

func (cl *client) subject() string { return runsSubject + cl.versionToken() + "." + cl.id }

func (cl *client) send(ctx context.Context, runs ...int) error {
	messages := make([]*nats.Msg, len(runs))
	for i, run := range runs {
		request, err := cl.Request(run)
		if err != nil {
			return err
		}
		messages[i] = cl.message(cl.subject(), request)
		if messages[i].Header.Set(runHeader, strconv.Itoa(run)); cl.deadline != "" {
			messages[i].Header.Set(deadlineHeader, cl.deadline)
		}
		if err := cl.spill(ctx, cl.id, messages[i]); err != nil {
			return err
		}
	}
	return cl.publish(ctx, messages...)
}

func (cl *client) objects() map[string]func() ([]byte, error) {
	if cl.Objects == nil {
		return nil
	}
	return cl.Objects()
}

// upload stores the objects that have become known.
func (cl *client) upload(ctx context.Context) error {
	for name, source := range cl.objects() {
		if cl.uploaded[name] {
			continue
		}
		data, err := source()
		if err != nil {
			return err
		}
		if err := cl.put(ctx, cl.id, name, data); err != nil {
			return fmt.Errorf("sending the job's files: %w", err)
		}
		cl.uploaded[name] = true
	}
	return nil
}

// renew sends again the objects, and the runs that have not ended.
func (cl *client) renew(ctx context.Context) error {
	if err := cl.establish(ctx); err != nil {
		return err
	}
	if err := cl.upload(ctx); err != nil {
		return err
	}
	_ = cl.withdraw(ctx, cl.id) // any that stay are only made twice
	return cl.send(ctx, slices.Sorted(maps.Keys(cl.open))...)
}

// take acts on a reply, unless its run has ended already.
func (cl *client) take(ctx context.Context, m jetstream.Msg) error {
	run, err := strconv.Atoi(m.Headers().Get(runHeader))
	if _, open := cl.open[run]; err != nil || !open {
		return nil //nolint:nilerr // It is a repeat, or no reply at all.
	}
	cl.replied = true
	data, err := cl.dataOf(ctx, cl.id, m)
	outcome := m.Headers().Get(outcomeHeader)
	switch absent := errors.As(err, new(absentError)); {
	case (absent || outcome == missing) && cl.open[run] < maxTries:
		cl.open[run]++
		return cl.supply(ctx, run, string(data))
	case err != nil:
		return err
	case outcome == missing:
		err = errors.New("the run needs a file that could not be sent to the workers")
	case outcome != done:
		err = errors.New(string(data))
	}
	if name := m.Headers().Get(objectHeader); name != "" {
		if store, err := cl.js.ObjectStore(ctx, storePrefix+cl.id); err == nil {
			_ = store.Delete(ctx, name) // or else it goes with the job
		}
	}
	delete(cl.open, run)
	cl.Done(run, data, err)
	return nil
}

// supply sends a run again, after the object that it lacked. The name only prompts the job to look
// at the run itself: no worker chooses what is sent.
func (cl *client) supply(ctx context.Context, run int, name string) error {
	if cl.objects()[name] == nil && cl.Discover != nil {
		cl.Discover(run)
	}
	if _, err := cl.js.ObjectStore(ctx, storePrefix+cl.id); isAbsent(err) {
		return cl.renew(ctx)
	}
	delete(cl.uploaded, name) // it may have expired
	if err := cl.upload(ctx); err != nil {
		return err
	}
	return cl.send(ctx, run)
}

// windUp takes the replies that have arrived, and then within the job's Grace those of the runs in progress.
func (cl *client) windUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cl.Grace)
	defer cancel()
	takeIfDone := func(m jetstream.Msg) {
		if m.Headers().Get(outcomeHeader) == done {
			_ = cl.take(ctx, m) // a long reply that cannot be had in time is dropped
		}
	}
	if cl.Grace > 0 {
		_ = cl.withdraw(ctx, cl.id) // at worst more runs begin
	}
	// The request stops every run in progress. It is repeated until no worker holds one.
	for cl.Grace > 0 && len(cl.open) > 0 {
		_, err := cl.nc.RequestWithContext(ctx, controlSubject+cl.id, []byte(stop))
		const lastReplies = 50 * time.Millisecond // for those on their way
		pause(ctx, lastReplies)
		for len(cl.replies) > 0 {
			takeIfDone(<-cl.replies)
		}
		if err != nil {
			break
		}
	}
	for len(cl.replies) > 0 {
		takeIfDone(<-cl.replies)
	}
}
