package queue

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Leader is the client's number among the members of a group.
const Leader = -1

// ErrGone is the error of a Receive from a member that has died or left.
var ErrGone = errors.New("the member has gone")

const (
	fromHeader     = "Gradus-From"
	sequenceHeader = "Gradus-Sequence" // counts the messages from one member to another
	everyone       = "all"             // in a subject, in place of a member
)

// unconfirmed is how many messages a link sends ahead of the server's confirmations.
const unconfirmed = 256

// A Link carries messages between the members of a group, once and in order, across restarts of the
// server too. They pass through the stream of replies. A message that the server has not confirmed is
// sent again, and one that the receiver has not acknowledged is delivered again, so the receiver
// sorts them by their numbers and drops repeats. Send and Receive serve one goroutine.
type Link struct {
	conn *Conn
	Seat
	name string // of its consumer

	sent       map[int]int // by receiver
	inFlight   chan outgoing
	confirming sync.WaitGroup // the messages in flight
	stop       context.CancelFunc
	background sync.WaitGroup

	changed chan struct{} // is signalled after each change to the rest
	mutex   sync.Mutex
	inboxes map[int]*inbox // by sender
	roster  []string
	fault   error
}

type outgoing struct {
	message      *nats.Msg
	confirmation jetstream.PubAckFuture
}

type inbox struct {
	next     int
	messages map[int][]byte // by number
	gone     bool
	owed     int // how many it had sent in all when it left; zero if it died
}

// A notice goes to the whole group. It has a Roster, or says who has Gone.
type notice struct {
	Roster []string    `json:"roster,omitempty"`
	Gone   *int        `json:"gone,omitempty"`
	Sent   map[int]int `json:"sent,omitempty"` // by a member that leaves of itself
}

func (l *Link) subject(to string) string { return repliesSubject + l.Group + "." + to }

func (c *Conn) openLink(ctx context.Context, seat Seat) (*Link, error) {
	l := &Link{
		conn: c, Seat: seat, name: rand.Text(), sent: map[int]int{}, inboxes: map[int]*inbox{},
		inFlight: make(chan outgoing, unconfirmed), changed: make(chan struct{}, 1),
	}
	if err := c.retry(ctx, func() error {
		if seat.Member == Leader {
			if _, _, err := c.setUp(ctx); err != nil {
				return err
			}
		}
		_, err := c.js.CreateOrUpdateConsumer(ctx, repliesStream, jetstream.ConsumerConfig{
			Durable: l.name, FilterSubjects: []string{l.subject(strconv.Itoa(seat.Member)), l.subject(everyone)},
			AckWait: 2 * c.Tick, MaxAckPending: -1, InactiveThreshold: c.Lease,
		})
		return err
	}); err != nil {
		return nil, err
	}
	ctx, l.stop = context.WithCancel(ctx)
	l.background.Go(func() { c.receive(ctx, l.name, l.take) })
	l.background.Go(func() {
		for o := range l.inFlight {
			if err := c.confirm(ctx, o.message, o.confirmation); err != nil {
				l.update(func() { l.fault = err })
			}
			l.confirming.Done()
		}
	})
	return l, nil
}

func (l *Link) close(ctx context.Context) {
	l.stop()
	close(l.inFlight)
	l.background.Wait()
	ctx, cancel := parting(ctx)
	defer cancel()
	_ = l.conn.js.DeleteConsumer(ctx, repliesStream, l.name) // or else it expires
}

func (l *Link) update(change func()) {
	l.mutex.Lock()
	change()
	l.mutex.Unlock()
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// await returns once ready, which is called under the lock, reports true.
func (l *Link) await(ctx context.Context, ready func() bool) error {
	for {
		l.mutex.Lock()
		fault := l.fault
		isReady := fault == nil && ready()
		l.mutex.Unlock()
		if isReady || fault != nil {
			return fault
		}
		select {
		case <-l.changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *Link) inbox(from int) *inbox {
	if l.inboxes[from] == nil {
		l.inboxes[from] = &inbox{messages: map[int][]byte{}}
	}
	return l.inboxes[from]
}

// take files a message that has arrived.
func (l *Link) take(m jetstream.Msg) {
	from, errFrom := strconv.Atoi(m.Headers().Get(fromHeader))
	number, errNumber := strconv.Atoi(m.Headers().Get(sequenceHeader))
	var n notice
	l.update(func() {
		switch {
		case errFrom == nil && errNumber == nil:
			if in := l.inbox(from); number >= in.next {
				in.messages[number] = m.Data()
			}
		case json.Unmarshal(m.Data(), &n) != nil:
		case n.Gone == nil:
			l.roster = n.Roster
		case *n.Gone == l.Member && n.Sent == nil:
			l.fault = errors.New("the others have taken this part for dead")
		default:
			in := l.inbox(*n.Gone)
			in.gone, in.owed = true, max(in.owed, n.Sent[l.Member])
		}
	})
}

// Send queues data for a member. It may keep data.
func (l *Link) Send(ctx context.Context, to int, data []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m := &nats.Msg{Subject: l.subject(strconv.Itoa(to)), Data: data, Header: nats.Header{
		fromHeader: {strconv.Itoa(l.Member)}, sequenceHeader: {strconv.Itoa(l.sent[to])},
	}}
	l.sent[to]++
	confirmation, _ := l.conn.js.PublishMsgAsync(clone(m)) // confirm tries again
	l.confirming.Add(1)
	l.inFlight <- outgoing{m, confirmation}
	return l.await(ctx, func() bool { return true })
}

// Receive waits for the next message from a member. If there will be none, it returns ErrGone.
func (l *Link) Receive(ctx context.Context, from int) (data []byte, err error) {
	var arrived bool
	if err := l.await(ctx, func() bool {
		in := l.inbox(from)
		if data, arrived = in.messages[in.next]; arrived {
			delete(in.messages, in.next)
			in.next++
		}
		return arrived || in.gone && in.next >= in.owed
	}); err != nil {
		return nil, err
	}
	if !arrived {
		return nil, ErrGone
	}
	return data, nil
}

func (l *Link) announce(ctx context.Context, n notice) error {
	data, _ := json.Marshal(n) // which cannot fail
	return l.conn.publish(ctx, &nats.Msg{Subject: l.subject(everyone), Data: data})
}

// awaitRoster reports whether the group has started with this link in its seat.
func (l *Link) awaitRoster(ctx context.Context) (seated bool, err error) {
	err = l.await(ctx, func() bool {
		seated = l.Member < len(l.roster) && l.roster[l.Member] == l.name
		return l.roster != nil
	})
	return seated, err
}

// leave tells the group that the member has ended. If every message has been stored it says how many
// there are, since the notice may overtake some that are delivered again.
func (l *Link) leave(ctx context.Context) error {
	l.confirming.Wait()
	n := notice{Gone: &l.Member}
	if l.await(ctx, func() bool { return true }) == nil {
		n.Sent = l.sent
	}
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = parting(ctx)
		defer cancel()
	}
	return l.announce(ctx, n)
}
