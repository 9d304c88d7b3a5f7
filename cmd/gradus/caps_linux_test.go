//go:build !race

// The race detector alone needs more than these caps allow.

package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"
)

func TestUnderACapAJobRunsOrIsRefusedWithItsNeed(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("an emulator may not enforce rlimits")
	}
	const (
		script  = "n = 10\nletters = 1\ntext = 'a' * letters\nstart = zeros(n)\ndef objective(x):\n    return sum((x - 1) ** 2)\n"
		silence = `\A\z`
		refusal = `\Agradus: .*needs (about|more than) .*ulimit.*\n\z`
	)
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "f.star"), []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		command string
		status  int
		stderr  string
	}{
		{"ulimit -v 2000000; gradus solve f.star", exitDone, silence},
		{"ulimit -v 2000000; gradus solve f.star --set n=10000000", exitBadInput, refusal},
		{"ulimit -d 2000000; GOMEMLIMIT=8GiB gradus solve f.star --set n=10000000", exitBadInput, refusal},
		{"ulimit -d 300000; gradus eval f.star --set letters=400000000", exitBadInput, refusal}, // no estimate covers strings
	} {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", c.command)
		var stderr bytes.Buffer
		cmd.Dir, cmd.Stderr = dir, &stderr
		cmd.Env = append(cmd.Environ(), "GOMAXPROCS=2") // each thread's stack counts against the cap
		err := cmd.Run()
		if cmd.ProcessState.ExitCode() != c.status || !regexp.MustCompile(c.stderr).Match(stderr.Bytes()) {
			t.Errorf("%s: %v: %s", c.command, err, &stderr)
		}
	}
}
