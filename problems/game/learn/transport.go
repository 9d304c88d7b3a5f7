package learn

import (
	"context"
	"errors"
	"sync"
)

// A Transport is one endpoint's link to the others in an assessment in parts. The endpoints are
// the parts, numbered from 0, and Client. Each calls its transport from one goroutine.
type Transport interface {
	// Send queues data for an endpoint, and may keep it. Messages from one endpoint to another arrive
	// once and in order, even if the receiver starts later. Send does not wait for the receiver.
	// If that is dead, it returns nil or ErrLost.
	Send(ctx context.Context, to int, data []byte) error
	// Receive waits for the next message from an endpoint. If that has died or ended, and all that
	// came from it has been read, the error wraps ErrLost. Any other error ends the caller's work.
	Receive(ctx context.Context, from int) ([]byte, error)
}

// Client is the endpoint that calls Gather.
const Client = -1

// ErrLost is a Transport's report that an endpoint will send nothing more.
var ErrLost = errors.New("the part is lost")

// A switchboard links endpoints in one process.
type switchboard struct {
	mutex   sync.Mutex
	queues  map[[2]int][][]byte   // by sender and receiver
	arrived map[int]chan struct{} // holds a token if there may be news for the endpoint
	ended   map[int]chan struct{} // is closed when the endpoint ends
}

func newSwitchboard(parts int) *switchboard {
	b := &switchboard{queues: map[[2]int][][]byte{}, arrived: map[int]chan struct{}{}, ended: map[int]chan struct{}{}}
	for id := Client; id < parts; id++ {
		b.arrived[id], b.ended[id] = make(chan struct{}, 1), make(chan struct{})
	}
	return b
}

// An endpoint is a Transport on a switchboard.
type endpoint struct {
	*switchboard
	id int
}

func (e endpoint) end() { close(e.ended[e.id]) }

func (e endpoint) Send(_ context.Context, to int, data []byte) error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	pair := [2]int{e.id, to}
	e.queues[pair] = append(e.queues[pair], data)
	select {
	case e.arrived[to] <- struct{}{}:
	default:
	}
	return nil
}

func (e endpoint) Receive(ctx context.Context, from int) ([]byte, error) {
	for ended := false; ; {
		if data := e.take(from); data != nil {
			return data, nil
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if ended {
			return nil, ErrLost
		}
		select {
		case <-e.arrived[e.id]:
		case <-e.ended[from]:
			ended = true
		case <-ctx.Done():
		}
	}
}

// take returns the oldest unread message from an endpoint, or nil.
func (e endpoint) take(from int) (data []byte) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	pair := [2]int{from, e.id}
	if queue := e.queues[pair]; len(queue) > 0 {
		data, queue[0], e.queues[pair] = queue[0], nil, queue[1:]
	}
	return data
}
