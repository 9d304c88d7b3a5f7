package queue

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// A group is a job whose runs, its members, work at the same time and exchange messages.
//
// A worker that has claimed a member opens its link and sends the client a beat at every tick. Once all
// members beat, the client announces the roster. A member's state lives only in its worker, so from then
// on one that falls silent is announced as gone, and a worker that claims it again finds itself off the roster.

// A Seat names a member of a group.
type Seat struct {
	Group  string
	Member int
}

// A beat says that a worker holds a member.
type beat struct {
	Member int    `json:"member"`
	Link   string `json:"link"`
}

const beatSubject = "gradus.beat." // and then the group

// A Group is a [Job] whose runs all work at once. Each calls [Conn.Join] with the seat in its request.
type Group struct {
	Job
	Request func(Seat) ([]byte, error)
	// Check returns the error in a member's reply. It is called in place of Done.
	Check func(reply []byte) error
	// Lead is called once all have joined, with the client's link. The group ends when it returns.
	Lead func(ctx context.Context, link *Link) error
	// Waiting is called at each tick while only some have joined.
	Waiting func(joined int)
}

var errDisbanded = errors.New("too few workers were free")

// RunGroup runs a group. A member that fails before the start fails the group.
func (c *Conn) RunGroup(ctx context.Context, g Group) error {
	if g.Runs > maxWindow {
		return fmt.Errorf("%d parts are past the limit of %d", g.Runs, maxWindow)
	}
	// Two groups can each hold workers that the other waits for. So one that is incomplete lets its
	// workers go after a random time, which grows in case they are only slow to load their files.
	for patience := c.Claim; ; patience += patience / 2 {
		if err := c.convene(ctx, g, patience+mathrand.N(patience)); !errors.Is(err, errDisbanded) {
			return err
		}
	}
}

func (c *Conn) convene(outer context.Context, g Group, patience time.Duration) error {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, end := context.WithCancelCause(outer)
	defer end(nil)
	id := rand.Text()
	link, err := c.openLink(ctx, Seat{id, Leader})
	if err != nil {
		return err
	}
	defer link.close(ctx)
	r := &roll{Conn: c, link: link, links: make([]string, g.Runs), silent: make([]int, g.Runs), started: make(chan struct{})}
	beats := make(chan *nats.Msg, 16*g.Runs+64)
	subscription, err := c.nc.ChanSubscribe(beatSubject+id, beats)
	if err != nil {
		return err
	}
	defer subscription.Unsubscribe() //nolint:errcheck // It fails only if the connection has closed.

	job := g.Job
	job.together, job.Request = true, func(member int) ([]byte, error) { return g.Request(Seat{id, member}) }
	job.Done = func(_ int, reply []byte, err error) {
		if err == nil {
			err = g.Check(reply)
		}
		if err != nil && !r.hasStarted() {
			end(err)
		}
	}
	background.Go(func() {
		if err := c.Run(ctx, job); err != nil {
			end(err)
		}
	})
	background.Go(func() { end(r.keep(ctx, beats, time.Now().Add(patience), g.Waiting)) })
	select {
	case <-r.started:
		if err = g.Lead(ctx, link); err == nil || ctx.Err() == nil {
			return err
		}
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// A roll is the client's record of who is there.
type roll struct {
	*Conn
	link    *Link
	links   []string // of each member; empty until it has joined
	silent  []int    // the ticks since its last beat
	started chan struct{}
}

func (r *roll) hasStarted() bool {
	select {
	case <-r.started:
		return true
	default:
		return false
	}
}

// keep takes the beats until ctx ends, or until it is time to give up on a group that has not started.
func (r *roll) keep(ctx context.Context, beats <-chan *nats.Msg, giveUp time.Time, waiting func(int)) (err error) {
	defer func() { // a member that has died leaves its consumer behind
		ctx, cancel := parting(ctx)
		defer cancel()
		for _, link := range slices.DeleteFunc(r.links, func(link string) bool { return link == "" }) {
			_ = r.js.DeleteConsumer(ctx, repliesStream, link) // or else it expires
		}
	}()
	ticker := time.NewTicker(r.Tick)
	defer ticker.Stop()
	reconnects := r.nc.Stats().Reconnects
	for ticks := 0; err == nil; {
		select {
		case m := <-beats:
			err = r.hear(ctx, m)
		case <-ticker.C:
			if now := r.nc.Stats().Reconnects; now != reconnects || !r.nc.IsConnected() {
				reconnects = now
				clear(r.silent) // nobody could be heard
				continue
			}
			if err = r.age(ctx); r.hasStarted() {
				continue
			}
			if ticks++; ticks >= certain {
				waiting(r.joined())
			}
			if time.Now().After(giveUp) {
				return errDisbanded
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

func (r *roll) joined() (count int) {
	for _, link := range r.links {
		if link != "" {
			count++
		}
	}
	return count
}

func (r *roll) hear(ctx context.Context, m *nats.Msg) error {
	var b beat
	if valid := json.Unmarshal(m.Data, &b) == nil && 0 <= b.Member && b.Member < len(r.links) && isID(b.Link); !valid {
		return nil
	}
	if r.hasStarted() {
		if b.Link != r.links[b.Member] {
			return r.link.announce(ctx, notice{Roster: r.links})
		}
		r.silent[b.Member] = 0
		return nil
	}
	if r.links[b.Member], r.silent[b.Member] = b.Link, 0; slices.Contains(r.links, "") {
		return nil
	}
	close(r.started)
	return r.link.announce(ctx, notice{Roster: r.links})
}

// age counts a tick of silence, and drops the members that have been silent for too long.
func (r *roll) age(ctx context.Context) error {
	if _, err := r.lease(ctx, r.link.name); errors.Is(err, errNoLease) {
		return errors.New("the NATS server has lost the messages between the parts: keep its storage when it restarts")
	}
	for member := range r.links {
		switch r.silent[member]++; {
		case !r.hasStarted() && r.silent[member] > certain:
			r.links[member] = ""
		case r.hasStarted() && r.silent[member] == int(r.Claim/r.Tick):
			if err := r.link.announce(ctx, notice{Gone: &member}); err != nil {
				return err
			}
		}
	}
	return nil
}

// Join takes a seat in a group, waits for the others, and calls play with the member's link. If another
// worker has held the seat since the start, it returns at once.
func (c *Conn) Join(ctx context.Context, seat Seat, play func(*Link) error) error {
	if !isID(seat.Group) || seat.Member < 0 {
		return errors.New("the request names no seat in a group")
	}
	var beating sync.WaitGroup
	defer beating.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	link, err := c.openLink(ctx, seat)
	if err != nil {
		return err
	}
	defer link.close(ctx)
	pulse, _ := json.Marshal(beat{seat.Member, link.name}) // which cannot fail
	beating.Go(func() {
		for alive := true; alive; alive = pause(ctx, c.Tick/2) {
			_ = c.nc.Publish(beatSubject+seat.Group, pulse) // the next will do
		}
	})
	if seated, err := link.awaitRoster(ctx); !seated {
		return err
	}
	return errors.Join(play(link), link.leave(ctx))
}
