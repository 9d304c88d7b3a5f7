package learn

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
)

// A message between endpoints is a header and then a body, in little-endian order:
//
//	bytes 0-3    the version of this format
//	bytes 4-7    the kind of body
//	bytes 8-15   the fingerprint of the work
//	bytes 16-23  the number of earlier messages from this sender to this receiver
const (
	wireVersion = 1
	headerSize  = 24

	// maxNumbers keeps a body to 256 KiB, well within what message brokers allow by default.
	maxNumbers = 1 << 15
)

// The kinds of body.
const (
	lastNumbers = iota // float64s that end a vector
	moreNumbers        // float64s of a vector that the next message continues
	failure            // the text of the error that ended a part
)

// A wire sends vectors of numbers over a transport, and refuses what is not next in the same work.
type wire struct {
	transport      Transport
	fingerprint    uint64
	sent, received map[int]uint64 // messages, by the other endpoint
}

func newWire(t Transport, fingerprint uint64) *wire {
	return &wire{t, fingerprint, map[int]uint64{}, map[int]uint64{}}
}

// fingerprint hashes what the endpoints must agree on.
func fingerprint(w *World, s Settings, seed uint64, split split) (uint64, error) {
	hash := fnv.New64a()
	err := json.NewEncoder(hash).Encode([]any{s, seed, w.Stage.Dim, len(w.Theta), w.Stage.Network.Edges(), split.part})
	return hash.Sum64(), err
}

func (w *wire) header(to int, kind uint32, bodySize int) []byte {
	data := binary.LittleEndian.AppendUint32(make([]byte, 0, headerSize+bodySize), wireVersion)
	data = binary.LittleEndian.AppendUint32(data, kind)
	data = binary.LittleEndian.AppendUint64(data, w.fingerprint)
	data = binary.LittleEndian.AppendUint64(data, w.sent[to])
	w.sent[to]++
	return data
}

func (w *wire) send(ctx context.Context, to int, numbers []float64) error {
	for {
		piece, kind := numbers, uint32(lastNumbers)
		if len(numbers) > maxNumbers {
			piece, kind = numbers[:maxNumbers], moreNumbers
		}
		data := w.header(to, kind, 8*len(piece))
		for _, v := range piece {
			data = binary.LittleEndian.AppendUint64(data, math.Float64bits(v))
		}
		if err := w.transport.Send(ctx, to, data); err != nil || kind == lastNumbers {
			return err
		}
		numbers = numbers[maxNumbers:]
	}
}

// fail tells the client why a part ends.
func (w *wire) fail(ctx context.Context, cause error) error {
	text := cause.Error()
	text = text[:min(len(text), 8*maxNumbers)]
	return w.transport.Send(ctx, Client, append(w.header(Client, failure, len(text)), text...))
}

// receive returns the next vector from an endpoint, which must hold least to most numbers.
func (w *wire) receive(ctx context.Context, from, least, most int) ([]float64, error) {
	numbers := make([]float64, 0, least)
	for kind := uint32(moreNumbers); kind == moreNumbers && len(numbers) <= most; {
		data, err := w.transport.Receive(ctx, from)
		if err != nil {
			return nil, err
		}
		if kind, err = w.open(from, data); err != nil {
			return nil, fmt.Errorf("part %d: %w", from, err)
		}
		for body := data[headerSize:]; len(body) > 0; body = body[8:] {
			numbers = append(numbers, math.Float64frombits(binary.LittleEndian.Uint64(body)))
		}
	}
	if len(numbers) < least || len(numbers) > most {
		return nil, fmt.Errorf("part %d sent %d numbers where %d were due", from, len(numbers), least)
	}
	return numbers, nil
}

// open checks a message, and returns its kind if it holds numbers.
func (w *wire) open(from int, data []byte) (kind uint32, err error) {
	if len(data) < headerSize {
		return 0, errors.New("its message is cut short")
	}
	version, kind := binary.LittleEndian.Uint32(data), binary.LittleEndian.Uint32(data[4:])
	number, due := binary.LittleEndian.Uint64(data[16:]), w.received[from]
	w.received[from]++
	switch {
	case version != wireVersion:
		return 0, fmt.Errorf("its messages have version %d, not %d: run the same release everywhere", version, wireVersion)
	case kind == failure:
		return 0, errors.New(string(data[headerSize:]))
	case binary.LittleEndian.Uint64(data[8:]) != w.fingerprint:
		return 0, errors.New("it has another network, seed, number of parts or settings")
	case number != due:
		return 0, fmt.Errorf("its message %d came in place of message %d", number, due)
	case kind > failure || len(data)%8 != 0:
		return 0, errors.New("its message is damaged")
	}
	return kind, nil
}
