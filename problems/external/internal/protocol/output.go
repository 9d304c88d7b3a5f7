package protocol

import (
	"bytes"
	"io"
	"strings"
	"sync"
)

// marker begins a reply. All else on the program's standard output is its own printing.
const marker = "@gradus "

const (
	maxReply = 1 << 30 // bytes in one line, which is about 50 million numbers
	maxHeld  = 4 << 10 // bytes of printing that are kept for an error: enough for a traceback
)

// A splitter is the program's standard output. It separates the replies from the printing.
type splitter struct {
	replies chan<- string
	printed io.Writer
	line    []byte // the part of a line that has come so far
}

func (s *splitter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		s.line = append(s.line, piece...)
		if bytes.HasSuffix(piece, []byte("\n")) || len(s.line) > maxReply {
			s.flush()
		} else if len(s.line) > maxHeld && !bytes.HasPrefix(s.line, []byte(marker)) {
			s.passLongPrint()
		}
	}
	return len(p), nil
}

// flush ends a line. A reply may follow a print that had no line end of its own.
func (s *splitter) flush() {
	printed, reply, found := bytes.Cut(s.line, []byte(marker))
	_, _ = s.printed.Write(printed) // a relay takes every write
	if found {
		select {
		case s.replies <- string(reply):
		default: // it was not asked for, and the one that waits shows that
		}
	}
	s.line = s.line[:0]
}

// passLongPrint passes on the part of an unfinished line that cannot belong to a reply.
func (s *splitter) passLongPrint() {
	end := bytes.Index(s.line, []byte(marker))
	if end < 0 {
		end = len(s.line) - len(marker) // the marker may have come in part
	}
	_, _ = s.printed.Write(s.line[:end]) // a relay takes every write
	s.line = append(s.line[:0], s.line[end:]...)
}

// A relay passes the program's printing on. When it is muted or has nowhere to write, it holds the
// last of it instead, in case the program ends and that says why.
type relay struct {
	mutex sync.Mutex
	to    io.Writer
	muted bool
	held  []byte
}

func (r *relay) Write(p []byte) (int, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.to != nil && !r.muted {
		_, _ = r.to.Write(p) // a print that cannot be shown stops nothing
	} else {
		r.held = append(r.held, p...)
		r.held = r.held[max(0, len(r.held)-maxHeld):]
	}
	return len(p), nil
}

// begin starts on the printing of another request.
func (r *relay) begin(muted bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.muted, r.held = muted, nil
}

// unseen returns what is held, as the end of an error's message.
func (r *relay) unseen() string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if text := strings.TrimSpace(string(r.held)); text != "" {
		return "\n" + text
	}
	return ""
}
