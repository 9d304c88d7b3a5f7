package main

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func orPanic[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A site is a folder for clients, and a NATS server on the loopback.
type site struct {
	testing.TB
	dir     string
	options *server.Options
	server  *server.Server
}

func newSite(t testing.TB) *site {
	return &site{TB: t, dir: t.TempDir(), options: &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true, NoLog: true}}
}

func (s *site) serve() (address string) {
	s.server = orPanic(server.NewServer(s.options.Clone()))
	if s.server.Start(); !s.server.ReadyForConnections(time.Minute) {
		s.Fatal("the server did not start")
	}
	s.Cleanup(s.stopServer)
	s.options.Port = s.server.Addr().(*net.TCPAddr).Port
	return s.server.Addr().String()
}

func (s *site) stopServer() {
	s.server.Shutdown()
	s.server.WaitForShutdown()
}

func (s *site) write(name string, content []byte) (path string) {
	path = filepath.Join(s.dir, name)
	return orPanic(path, os.WriteFile(path, content, 0o600))
}

func (s *site) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(s.dir, name))
	return string(content)
}

func (s *site) eventually(what string, holds func() bool) {
	s.Helper()
	for began := time.Now(); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			s.Fatalf("this never came to be: %s", what)
		}
	}
}

type lockedBuffer struct {
	mutex sync.Mutex
	text  bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.String()
}

// A process is a command in a process group of its own.
type process struct {
	pid            int
	stdout, stderr lockedBuffer
	wait           func() (status int)
}

func (s *site) start(dir string, args ...string) *process {
	p, cmd := new(process), exec.Command("gradus", args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = dir, &p.stdout, &p.stderr, &syscall.SysProcAttr{Setpgid: true}
	orPanic(0, cmd.Start())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait()
	}()
	p.pid, p.wait = cmd.Process.Pid, func() int { <-ended; return cmd.ProcessState.ExitCode() }
	s.Cleanup(func() {
		select {
		case <-ended:
		default:
			p.kill()
		}
	})
	return p
}

func (p *process) kill() {
	_ = syscall.Kill(-p.pid, syscall.SIGKILL)
	p.wait()
}

func (s *site) run(status int, args ...string) *process {
	s.Helper()
	p := s.start(s.dir, args...)
	if got := p.wait(); got != status {
		s.Fatalf("%v has the status %d, want %d:\n%s", args, got, status, &p.stderr)
	}
	return p
}

// worker starts one in an empty folder.
func (s *site) worker(flags ...string) *process {
	p := s.start(s.TempDir(), append([]string{"worker", "--threads=1"}, flags...)...)
	s.eventually("a ready worker", func() bool { return strings.Contains(p.stderr.String(), "is ready") })
	return p
}

// shortenClaims does what an operator may, to the consumer that the first worker has made.
func (s *site) shortenClaims() {
	nc := orPanic(nats.Connect(s.server.ClientURL()))
	defer nc.Close()
	runs := orPanic(orPanic(jetstream.New(nc)).Stream(s.Context(), "GRADUS_RUNS"))
	for consumer := range runs.ListConsumers(s.Context()).Info() {
		consumer.Config.AckWait = time.Second
		orPanic(runs.UpdateConsumer(s.Context(), consumer.Config))
	}
}
