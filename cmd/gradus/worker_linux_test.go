package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
)

func TestASweepOutlivesItsWorkerItsServerAndItsClient(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	url := "--nats=" + s.serve()
	s.write("ring.csv", []byte("0,1\n1,2\n2,3\n3,4\n4,5\n5,0\n"))
	sweep := []string{"sweep", "quadratic", "--set=edges=ring.csv", "--set=learning.reference=0", "--set=steps=300", "--set=policy=thompson,ucb", "--runs=20", "--json"}
	remote := append([]string{"--checkpoint=record", url}, sweep...)
	doomed := s.worker(url)
	s.shortenClaims()
	s.worker(url)
	recorded := func(runs int) func() bool {
		return func() bool { return strings.Count(s.read("record"), `{"run":`) >= runs }
	}
	client := s.start(s.dir, remote...)
	s.eventually("the first runs", recorded(4))
	client.kill()
	client = s.start(s.dir, remote...)
	s.eventually("more runs", recorded(16))
	doomed.kill()
	s.stopServer()
	if recorded(40)() {
		t.Log("the sweep had ended before the faults")
	}
	s.serve()
	want := s.run(0, sweep...).stdout.String()
	if status := client.wait(); status != 0 || client.stdout.String() != want || recorded(41)() {
		t.Errorf("the status is %d and the rows are\n%.300s, want\n%.300s\n%s", status, &client.stdout, want, &client.stderr)
	}
}

func TestAWorkerOutlivesItsRunsAndPassesOnTheirWarnings(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	url := "--nats=" + s.serve()
	worker := s.worker(url)
	var child int
	for _, list := range orPanic(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", worker.pid))) {
		if pid, err := strconv.Atoi(strings.TrimSpace(string(orPanic(os.ReadFile(list))))); err == nil {
			child = pid
		}
	}
	if child == 0 {
		t.Skip("this kernel lists no children")
	}
	orPanic(0, syscall.Kill(child, syscall.SIGKILL)) // as the kernel does when memory runs out

	// The client loads only the first setting, so the warning can come from the worker alone.
	s.write("flags.star", []byte("k = 0\nstart = [1.0, 2.0]\ndef objective(x): return sum(x[array([1.0, 0.0])] if k else x)\n"))
	sweep := []string{"sweep", "flags.star", "--job=eval", "--set=k=0,1"}
	local, remote := s.run(0, sweep...), s.run(0, append(sweep, url)...)
	if warning := local.stderr.String(); warning == "" || !strings.Contains(remote.stderr.String(), warning) || remote.stdout.String() != local.stdout.String() {
		t.Errorf("got %s%s, want %s%s", &remote.stdout, &remote.stderr, &local.stdout, warning)
	}
	s.write("mine.py", nil)
	for _, args := range [][]string{{"solve", "mine.py", url}, {"sweep", "--exec=true", url}} {
		if said := s.run(exitBadInput, args...).stderr.String(); !strings.Contains(said, "workers never start a program") {
			t.Errorf("%v says %s", args, said)
		}
	}
	if orPanic(0, syscall.Kill(worker.pid, syscall.SIGTERM)); worker.wait() != 0 {
		t.Errorf("a stopped worker has the status %d", worker.wait())
	}
}

func TestPasswordsAndTLS(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	public, private, err := ed25519.GenerateKey(nil)
	self := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	self.Subject.CommonName = orPanic("test", err)
	cert := s.write("cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: orPanic(x509.CreateCertificate(rand.Reader, self, self, public, private))}))
	key := s.write("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: orPanic(x509.MarshalPKCS8PrivateKey(private))}))
	s.options.TLSConfig = orPanic(server.GenTLSConfig(&server.TLSConfigOpts{CertFile: cert, KeyFile: key, CaFile: cert, Verify: true}))
	s.options.Username, s.options.Password, s.options.TLSTimeout, s.options.AuthTimeout = "ann", "hush/hush", 30, 30
	address := s.serve()
	url, tls := "tls://ann:hush%2Fhush@"+address, []string{"--nats-ca", cert, "--nats-cert", cert, "--nats-key", key}
	worker := s.worker(append(tls, "--nats", url)...)
	sweep := func(status int, flags ...string) string {
		p := s.run(status, append([]string{"sweep", "river-basin", "--job=eval"}, flags...)...)
		return p.stdout.String() + p.stderr.String()
	}
	written := sweep(0, append(tls, "--nats", url, "--report=page.html", "--out=out.json", "--checkpoint=record")...)
	if !strings.Contains(s.read("page.html"), "tls://xxxxx@"+address) {
		t.Error("the report does not name the server")
	}
	for want, flags := range map[string][]string{
		"Authorization Violation": append(tls[:6:6], "--nats=tls://ann:hush@"+address),
		"unknown authority":       {"--nats", url},
		"unknown shorthand":       {"-nats=" + url},
	} {
		said := sweep(exitBadInput, flags...)
		if written += said; !strings.Contains(said, want) {
			t.Errorf("got %s, want %s", said, want)
		}
	}
	if written += s.read("page.html") + s.read("out.json") + s.read("record") + worker.stderr.String(); strings.Contains(written, "hush") {
		t.Errorf("the password has been given away: %.200s", written[strings.Index(written, "hush"):])
	}
}

func TestCredentialsFile(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	operator, account, system, user := orPanic(nkeys.CreateOperator()), orPanic(nkeys.CreateAccount()), orPanic(nkeys.CreateAccount()), orPanic(nkeys.CreateUser())
	accounts := new(server.MemAccResolver)
	for _, keys := range []nkeys.KeyPair{account, system} {
		claims := jwt.NewAccountClaims(orPanic(keys.PublicKey()))
		if keys == account {
			claims.Limits.JetStreamLimits = jwt.JetStreamLimits{DiskStorage: -1, Streams: -1, Consumer: -1}
		}
		orPanic(0, accounts.Store(claims.Subject, orPanic(claims.Encode(operator))))
	}
	s.options.TrustedKeys, s.options.AccountResolver = []string{orPanic(operator.PublicKey())}, accounts
	s.options.SystemAccount, s.options.AuthTimeout = orPanic(system.PublicKey()), 30
	token := orPanic(jwt.NewUserClaims(orPanic(user.PublicKey())).Encode(account))
	creds := "--nats-creds=" + s.write("user.creds", orPanic(jwt.FormatUserConfig(token, orPanic(user.Seed()))))
	url := "--nats=" + s.serve()
	s.worker(url, creds)
	s.worker(url, creds)
	learn := []string{"learn", "coverage", "--runs=1", "--set=learning.reference=0", "--set=steps=10", "--parts=2", "--json"}
	if got, want := s.run(0, append(learn, url, creds)...).stdout.String(), s.run(0, learn...).stdout.String(); got != want {
		t.Errorf("got %.300s, want %.300s", got, want)
	}
	if said := s.run(exitBadInput, "worker", url).stderr.String(); !strings.Contains(said, "Authorization Violation") {
		t.Errorf("a worker with no credentials says %s", said)
	}
}

// BenchmarkSecondWorker times a sweep on one worker of one thread and then on two, as whole commands.
// It needs two idle cores, which also serve the client and the server.
func BenchmarkSecondWorker(b *testing.B) {
	s := newSite(b)
	url := "--nats=" + s.serve()
	sweep := func() (rows string, seconds float64) {
		began := time.Now()
		p := s.run(0, "sweep", "coverage", "--set=policy=thompson,ucb", "--runs=75", "--json", url)
		return p.stdout.String(), time.Since(began).Seconds()
	}
	s.worker(url)
	var one, two float64
	for b.Loop() {
		want, alone := sweep()
		second := s.worker(url)
		got, together := sweep()
		if second.kill(); got != want {
			b.Fatal("the rows differ")
		}
		one, two = one+alone, two+together
	}
	b.ReportMetric(one/float64(b.N), "s/one-worker")
	b.ReportMetric(two/float64(b.N), "s/two-workers")
	b.ReportMetric(one/two, "speed-up")
}
