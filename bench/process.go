package bench

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/metrics"
	"strings"
	"time"

	"github.com/gradus-go/gradus/internal/limit"
)

// A route can be timed in a process of its own, so that its memory is measured apart from the
// others' and it can be killed when it passes a limit. The parent sends requests to the child's
// standard input and reads replies from its standard output, one at a time, encoded with gob.

// memoryPollInterval is how often a child compares its memory with the limit.
// It is rare enough not to disturb the timings.
const memoryPollInterval = 100 * time.Millisecond

// Serve is the work of a route's Process. It sets the route up and calls it as Run asks, on the
// process's standard input and output, which nothing else may use. What the process does before
// Serve, such as reading a file, is not timed.
//
// Serve returns when its input ends, or when the process holds more than twice GOMEMLIMIT or nearly
// all of the machine's memory. A call may still be running then, so the process should exit.
func Serve(in io.Reader, out io.Writer, setup func() (Func, error)) error {
	if in == nil || out == nil || setup == nil {
		return errors.New("serving a route needs an input, an output and a set-up")
	}
	replies, ended := make(chan reply, 1), make(chan error, 1)
	replies <- reply{} // says that the process is ready
	go func() {
		requests, l := gob.NewDecoder(in), &local{setup: setup}
		for {
			var q request
			if err := requests.Decode(&q); err != nil {
				ended <- err
				return
			}
			// Run sends one request at a time. Reading on shows at once if it has gone.
			go func() { replies <- l.answer(q) }()
		}
	}()
	encoder, watch := gob.NewEncoder(out), time.NewTicker(memoryPollInterval)
	defer watch.Stop()
	for {
		select {
		case a := <-replies:
			a.PeakBytes = peakBytes()
			if err := encoder.Encode(a); err != nil {
				return err
			}
		case <-watch.C:
			if mapped, released := heldBytes(); float64(mapped-released) > memoryLimit() {
				return encoder.Encode(reply{TooLarge: true})
			}
		case err := <-ended:
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
	}
}

// heldBytes returns the memory that the runtime has mapped, and the part of it given back.
func heldBytes() (mapped, released uint64) {
	s := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(s)
	return s[0].Value.Uint64(), s[1].Value.Uint64()
}

// peakBytes returns the peak resident memory on Linux, and elsewhere all that the runtime has
// mapped. The figure of getrusage will not do: a child inherits its parent's.
func peakBytes() uint64 {
	status, _ := os.ReadFile("/proc/self/status") // if missing, the scan fails
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib uint64
	if _, err := fmt.Sscan(rest, &kib); err == nil {
		return kib << 10
	}
	mapped, _ := heldBytes()
	return mapped
}

// A child is a worker in another process.
type child struct {
	cmd      *exec.Cmd
	requests *gob.Encoder
	replies  *gob.Decoder
	stderr   bytes.Buffer
}

// startChild starts cmd and waits until it is ready. Its memory budget is lowered
// to leave room for the bytes that the other routes' processes hold.
func startChild(ctx context.Context, cmd *exec.Cmd, held uint64) (worker, error) {
	if cmd == nil {
		return nil, errors.New("its Process returned no command")
	}
	if budget := limit.Beside(float64(held)); budget < limit.Memory() && cmd.Env == nil {
		cmd.Env = append(cmd.Environ(), fmt.Sprintf("GOMEMLIMIT=%.0f", budget))
	}
	c := &child{cmd: cmd}
	cmd.Stderr, cmd.WaitDelay = &c.stderr, time.Second
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c.requests, c.replies = gob.NewEncoder(in), gob.NewDecoder(out)
	if _, err := c.exchange(ctx, nil); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *child) ask(ctx context.Context, q request, timeout time.Duration) (reply, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, tooSlow(timeout))
	defer cancel()
	return c.exchange(ctx, &q)
}

// exchange sends q, unless it is nil, and awaits a reply. After an error the process is gone.
func (c *child) exchange(ctx context.Context, q *request) (a reply, err error) {
	cancelKill := context.AfterFunc(ctx, c.kill)
	if q != nil {
		err = c.requests.Encode(q)
	}
	if err == nil {
		err = c.replies.Decode(&a)
	}
	if cancelKill() && err == nil {
		return a, nil
	}
	c.stop()
	if cause := context.Cause(ctx); errors.Is(cause, ErrLimit) {
		return reply{}, cause
	}
	firstLine, _, _ := strings.Cut(c.stderr.String(), "\n")
	return reply{}, cmp.Or(ctx.Err(), fmt.Errorf("its process ended (%v): %s", c.cmd.ProcessState, cmp.Or(firstLine, fmt.Sprint(err))))
}

func (c *child) kill() { _ = c.cmd.Process.Kill() } // fails only if it has already ended

func (c *child) stop() {
	c.kill()
	_ = c.cmd.Wait() // reports the kill
}
