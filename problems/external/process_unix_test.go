//go:build unix

package external_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/gradus-go/gradus/problems/external"
	"github.com/gradus-go/gradus/problems/task"
)

// served is a shell's side of the protocol, up to the first call of objective.
const served = `echo '@gradus ready 1 start objective'; read line; echo '@gradus ok double::1'; read line; `

func evaluate(ctx context.Context, command string) error {
	loaded, err := task.Load(task.Spec{Kind: external.Source{Command: command}.Kind(ctx)})
	if err != nil {
		return err
	}
	defer task.Close(loaded)
	_, err = must(loaded.Func(""))(nil, loaded.Start())
	return err
}

func TestBreachesOfTheProtocol(t *testing.T) {
	for command, want := range map[string]string{
		"no-such-program":                          "not found",
		"echo '@gradus ready 2'":                   "version 2",
		"echo '@gradus hello'":                     "first line",
		served + "echo '@gradus ok 1.5'":           `"1.5" is not an array`,
		served + "echo '@gradus fine'":             "ok or error",
		served + "echo '@gradus error 5%0Aand 6'":  "5\nand 6",
		served + "echo '@gradus ok double:2:1,2'":  "want one number",
		served + "printf 'last words' >&2; exit 7": "exit status 7) with no answer in objective at x = 1\nlast words",
	} {
		wantError(t, evaluate(t.Context(), command), want)
	}
}

// withChild returns a command that starts a child, which ignores SIGTERM, and then does the rest. Both hold a
// named pipe open. started waits until they do, and gone until neither does.
func withChild(t *testing.T, rest string) (command string, started, gone func()) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	var pipe *os.File
	started = func() {
		pipe = must(os.Open(path))
		must(bufio.NewReader(pipe).ReadString('\n'))
	}
	gone = func() {
		closed := make(chan struct{})
		go func() { _, _ = io.Copy(io.Discard, pipe); _ = pipe.Close(); close(closed) }()
		select {
		case <-closed:
		case <-time.After(20 * time.Second):
			t.Error("a process is left behind")
		}
	}
	return served + "trap '' TERM; exec 3>'" + path + "'; sleep 60 >&3 2>&3 & echo >&3; " + rest, started, gone
}

func TestCloseLeavesNoProcess(t *testing.T) {
	command, started, gone := withChild(t, "echo '@gradus ok double::1'")
	go func() { _ = evaluate(context.Background(), command) }()
	started()
	gone()
}

func TestInterruptionLeavesNoProcess(t *testing.T) {
	command, started, gone := withChild(t, "sleep 60")
	ctx, interrupt := context.WithCancel(t.Context())
	go func() { started(); interrupt() }()
	if err := evaluate(ctx, command); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	gone()
}

func TestBeingKilledLeavesNoProcess(t *testing.T) {
	const variable = "GRADUS_TEST_COMMAND"
	if command := os.Getenv(variable); command != "" {
		t.Fatal(evaluate(t.Context(), command))
	}
	command, started, gone := withChild(t, "sleep 60")
	victim := exec.Command(os.Args[0], "-test.run="+t.Name())
	victim.Env = append(os.Environ(), variable+"="+command)
	if err := victim.Start(); err != nil {
		t.Fatal(err)
	}
	started()
	_ = victim.Process.Kill()
	_ = victim.Wait()
	gone()
}
