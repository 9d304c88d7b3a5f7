package cluster

import (
	"context"
	"flag"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/gradus-go/gradus/bench/cluster/internal/queue"
	"github.com/gradus-go/gradus/bench/sweep"
	"github.com/gradus-go/gradus/problems/task"
)

// TestMain lets more tests run at once than there are cores, since they mostly wait for claims to lapse.
func TestMain(m *testing.M) {
	must(0, flag.Set("test.parallel", "8"))
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A testbed is a server on the loopback, and what its clients have been told.
type testbed struct {
	testing.TB
	options server.Options
	server  *server.Server
	timing  queue.Timing

	mutex   sync.Mutex
	notices []string
}

func newTestbed(t testing.TB, changes ...func(*server.Options)) *testbed {
	b := &testbed{
		TB: t, options: server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true, NoLog: true},
		timing: queue.Timing{Tick: 100 * time.Millisecond, Request: time.Second, Claim: 10 * time.Second, Lease: time.Minute},
	}
	for _, change := range changes {
		change(&b.options)
	}
	b.start()
	b.options.Port = b.server.Addr().(*net.TCPAddr).Port
	t.Cleanup(b.stop)
	return b
}

func (b *testbed) start() {
	b.server = must(server.NewServer(b.options.Clone()))
	if b.server.Start(); !b.server.ReadyForConnections(time.Minute) {
		b.Fatal("the server did not start")
	}
}

func (b *testbed) stop() {
	b.server.Shutdown()
	b.server.WaitForShutdown()
}

func (b *testbed) connect(options ...nats.Option) *Conn {
	c := must(connect(b.Context(), b.server.ClientURL(), b.timing, func(say string) {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		b.notices = append(b.notices, say)
	}, append(options, nats.ReconnectWait(20*time.Millisecond), nats.ReconnectJitter(0, 0), nats.Timeout(time.Minute))))
	b.Cleanup(c.Close)
	return c
}

// background runs f until stop is called or the test ends. stop returns its error.
func (b *testbed) background(f func(context.Context) error) (stop func() error) {
	ctx, cancel := context.WithCancel(b.Context())
	ended := make(chan error, 1)
	go func() { ended <- f(ctx) }()
	stop = sync.OnceValue(func() error {
		cancel()
		return <-ended
	})
	b.Cleanup(func() { _ = stop() })
	return stop
}

// workers starts some, and returns their connections, which it is as good as a kill to close.
func (b *testbed) workers(count int) (conns []*Conn) {
	for range count {
		c := b.connect()
		b.background(func(ctx context.Context) error { return new(Worker).Work(ctx, c) })
		conns = append(conns, c)
	}
	return conns
}

func (b *testbed) eventually(what string, holds func() bool) {
	b.Helper()
	for began := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			b.Fatalf("this never came to be: %s", what)
		}
	}
}

func (b *testbed) awaitNotice(part string) {
	b.Helper()
	b.eventually("a notice with "+part, func() bool {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		return strings.Contains(strings.Join(b.notices, "\n"), part)
	})
}

func (b *testbed) state() *server.JSInfo { return must(b.server.Jsz(nil)) }

// awaitClean waits until the server has only its two streams, empty, and the workers' consumer.
func (b *testbed) awaitClean() {
	b.Helper()
	b.eventually("a clean server", func() bool { s := b.state(); return s.Streams == 2 && s.Messages == 0 && s.Consumers == 1 })
}

// writeFiles writes names and contents into a new folder, which it returns.
func writeFiles(t testing.TB, namesAndContents ...string) string {
	dir := t.TempDir()
	for i := 0; i < len(namesAndContents); i += 2 {
		path := filepath.Join(dir, namesAndContents[i])
		must(0, os.MkdirAll(filepath.Dir(path), 0o700))
		must(0, os.WriteFile(path, []byte(strings.ReplaceAll(namesAndContents[i+1], "$DIR", dir)), 0o600))
	}
	return dir
}

func newPlan(spec task.Spec, command sweep.Command, runs int, sets ...string) *sweep.Plan {
	var axes []sweep.Axis
	for _, set := range sets {
		axes = append(axes, must(sweep.ParseAxis(set)))
	}
	plan := must(sweep.NewPlan(spec, command, axes...))
	plan.Runs = runs
	return plan
}
