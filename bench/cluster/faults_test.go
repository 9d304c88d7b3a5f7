package cluster

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gradus-go/gradus/bench/cluster/internal/queue"
)

// echoes is a job whose replies are its requests. It checks that each run ends once, with its own.
func echoes(t testing.TB, runs int, label string) (job queue.Job, failures *[]error) {
	failures, ended := new([]error), make([]int, runs)
	request := func(run int) ([]byte, error) { return []byte(label + strconv.Itoa(run)), nil }
	return queue.Job{Runs: runs, Request: request, Done: func(run int, reply []byte, err error) {
		if ended[run]++; ended[run] > 1 {
			t.Errorf("run %d ended twice", run)
		}
		if err != nil {
			*failures = append(*failures, err)
		} else if !slices.Equal(reply, must(request(run))) {
			t.Errorf("run %d of %.20s has the reply %.20q", run, label, reply)
		}
	}}, failures
}

func echo(_ context.Context, run *queue.Run) ([]byte, error) { return run.Request, nil }

func (b *testbed) handle(c *Conn, h queue.Handler) (stop func() error) {
	return b.background(func(ctx context.Context) error { return c.queue.Work(ctx, h, func() {}) })
}

// hang returns a handler that tells when it has begun, and then waits to be stopped.
func hang() (queue.Handler, <-chan struct{}) {
	began := make(chan struct{}, 100)
	return func(ctx context.Context, _ *queue.Run) ([]byte, error) {
		began <- struct{}{}
		<-ctx.Done()
		return nil, ctx.Err()
	}, began
}

// submit runs a job in the background, and returns a function that waits for it.
func (b *testbed) submit(job queue.Job) (wait func()) {
	c, ended := b.connect(), make(chan error, 1)
	go func() { ended <- c.queue.Run(b.Context(), job) }()
	return func() {
		b.Helper()
		if err := <-ended; err != nil {
			b.Fatal(err)
		}
	}
}

func TestJobsWaitForAWorkerOfTheirVersionAndDoNotMix(t *testing.T) {
	t.Parallel()
	b := newTestbed(t)
	first, _ := echoes(t, 40, "first")
	long, _ := echoes(t, 2, strings.Repeat("too long for a message ", 50_000))
	waitFirst, waitLong := b.submit(first), b.submit(long)
	b.awaitNotice("waiting for a worker: start one")
	old := b.connect()
	old.queue.Release = "v0.0.1"
	stopOld := b.handle(old, func(context.Context, *queue.Run) ([]byte, error) { return []byte("wrong"), nil })
	b.awaitNotice(`one of version "v0.0.1, format 1" is there, and refuses`)
	b.handle(b.connect(), echo)
	b.handle(b.connect(), echo)
	waitFirst()
	waitLong()
	if s := b.state(); stopOld() != nil || s.Streams != 2 || s.Messages != 0 {
		t.Errorf("the server is left with %d streams and %d messages", s.Streams, s.Messages)
	}
}

func TestALongRunKeepsItsClaim(t *testing.T) {
	t.Parallel()
	b := newTestbed(t)
	b.timing.Claim = time.Second
	var begun atomic.Int64
	for range 2 {
		b.handle(b.connect(), func(ctx context.Context, run *queue.Run) ([]byte, error) {
			begun.Add(1)
			time.Sleep(3 * b.timing.Claim / 2)
			return echo(ctx, run)
		})
	}
	job, _ := echoes(t, 1, "")
	if b.submit(job)(); begun.Load() != 1 {
		t.Errorf("the run was begun %d times", begun.Load())
	}
}

func TestAStoppedWorkerGivesItsRunBackAtNoCost(t *testing.T) {
	t.Parallel()
	b := newTestbed(t)
	b.timing.Claim = time.Hour // so that only giving it back can end the test
	job, failures := echoes(t, 1, "")
	wait := b.submit(job)
	for range 6 {
		handler, began := hang()
		stop := b.handle(b.connect(), handler)
		<-began
		must(0, stop())
	}
	b.handle(b.connect(), echo)
	if wait(); len(*failures) > 0 {
		t.Error(*failures)
	}
	b.awaitClean()
}

func TestARunThatKillsItsWorkersIsReported(t *testing.T) {
	t.Parallel()
	b := newTestbed(t)
	b.timing.Claim = 200 * time.Millisecond
	job, failures := echoes(t, 1, "")
	wait := b.submit(job)
	for range 4 {
		handler, began := hang()
		c := b.connect()
		b.handle(c, handler)
		<-began
		c.Close()
	}
	b.handle(b.connect(), echo)
	if wait(); len(*failures) != 1 || !strings.Contains((*failures)[0].Error(), "was begun 4 times") {
		t.Errorf("the failures are %v", *failures)
	}
}

func TestAPanicFailsOnlyItsRun(t *testing.T) {
	t.Parallel()
	b := newTestbed(t)
	b.handle(b.connect(), func(ctx context.Context, run *queue.Run) ([]byte, error) {
		if string(run.Request) == "1" {
			panic("out of range")
		}
		return echo(ctx, run)
	})
	job, failures := echoes(t, 3, "")
	if b.submit(job)(); len(*failures) != 1 || !strings.Contains((*failures)[0].Error(), "panic: out of range") {
		t.Errorf("the failures are %v", *failures)
	}
}

func TestAJobOutlivesTheServersStorage(t *testing.T) {
	t.Parallel()
	b := newTestbed(t)
	job, failures := echoes(t, 20, "")
	job.Objects = func() map[string]func() ([]byte, error) {
		return map[string]func() ([]byte, error){"file": func() ([]byte, error) { return []byte("content"), nil }}
	}
	wait := b.submit(job)
	b.awaitNotice("waiting for a worker")
	b.stop()
	must(0, os.RemoveAll(b.options.StoreDir))
	b.start()
	b.handle(b.connect(), func(ctx context.Context, run *queue.Run) ([]byte, error) {
		if file, err := run.Object(ctx, "file"); string(file) != "content" {
			return nil, errors.Join(err, errors.New("the file is wrong"))
		}
		return echo(ctx, run)
	})
	if wait(); len(*failures) > 0 {
		t.Error(*failures)
	}
	b.awaitClean()
}

func TestAClientThatEndsLeavesNothing(t *testing.T) {
	for _, killed := range []bool{false, true} {
		t.Run("killed="+strconv.FormatBool(killed), func(t *testing.T) {
			t.Parallel()
			b := newTestbed(t)
			b.timing.Lease = 500 * time.Millisecond
			handler, began := hang()
			b.handle(b.connect(), handler)
			c := b.connect()
			job, _ := echoes(t, 100, "")
			stop := b.background(func(ctx context.Context) error { return c.queue.Run(ctx, job) })
			if <-began; killed {
				c.Close()
			}
			if err := stop(); !killed && !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
			b.awaitClean()
		})
	}
}
