//go:build unix

package main

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// endless is a script that says when it is traced, and that small steps never minimise.
const endless = `
start = [1.0]
def objective(x):
    print("traced")
    return sum(x * x)
`

// interrupt starts a solve that has no end through sh, whose command may begin with the prefix.
// It sends the signals, and requires the result to be printed and saved.
func interrupt(t *testing.T, prefix string, signals ...syscall.Signal) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "endless.star"), []byte(endless), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "sh", "-c",
		prefix+"exec gradus solve endless.star --method gradient --step 1e-14 --iterations 2000000000 --json --out saved.json")
	var stdout bytes.Buffer
	cmd.Dir, cmd.Stdout = dir, &stdout
	stderr, err := cmd.StderrPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("the command did not start")
	}
	if line, err := bufio.NewReader(stderr).ReadString('\n'); !strings.Contains(line, "traced") {
		t.Fatalf("the first line is %q: %v", line, err)
	}
	for _, s := range signals {
		if err := cmd.Process.Signal(s); err != nil {
			t.Error(err)
		}
	}
	complaint, _ := io.ReadAll(stderr)
	err = cmd.Wait()
	saved, _ := os.ReadFile(filepath.Join(dir, "saved.json"))
	if cmd.ProcessState.ExitCode() != exitInterrupted || !bytes.Contains(saved, []byte(`"x":[`)) || string(saved) != stdout.String() {
		t.Errorf("%s%v: %v, %s; printed %q and saved %q", prefix, signals, err, complaint, &stdout, saved)
	}
}

func TestSignalsKeepTheResult(t *testing.T) {
	// If the tests run under nohup, the command must not inherit that.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	interrupt(t, "", syscall.SIGINT)
	interrupt(t, "", syscall.SIGTERM)
	interrupt(t, "", syscall.SIGHUP)
	interrupt(t, "", syscall.SIGTERM, syscall.SIGHUP)
	interrupt(t, "ulimit -d 1000000000000; ", syscall.SIGTERM) // any cap makes it a child
}

func TestAClosedPipeLosesNoFile(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil || reader.Close() != nil {
		t.Fatal("there is no closed pipe")
	}
	cmd := exec.Command("gradus", "solve", "quadratic", "--out", "o.json", "--report", "o.html", "--plots", "plots")
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), writer, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != exitClosedPipe || stderr.Len() > 0 || writer.Close() != nil {
		t.Errorf("%v: %s", err, &stderr)
	}
	for _, name := range []string{"o.json", "o.html", "plots/agents.svg"} {
		if _, err := os.Stat(filepath.Join(cmd.Dir, name)); err != nil {
			t.Error(err)
		}
	}
}
