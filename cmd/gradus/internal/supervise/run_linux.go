package supervise

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/gradus-go/gradus/internal/limit"
)

// Needed reports whether this process should call Run in place of doing the work itself.
func Needed() bool { return !math.IsInf(limit.Rlimit(), 1) && os.Getenv(Marker) == "" }

// Run repeats this process's command in a child, to which it passes the given signals on.
// It returns the child's exit status, or an error if the child could not start or ran out of memory.
func Run(signals []os.Signal) (status int, err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	runtime.LockOSThread() // Pdeathsig follows the thread that starts the child.
	child := &exec.Cmd{
		Path: self, Args: os.Args, Stdin: os.Stdin, Stdout: os.Stdout,
		// By default glibc reserves 64 MiB of addresses for each thread, which the heap then lacks.
		Env:         append(os.Environ(), Marker+"=1", "MALLOC_ARENA_MAX=1"),
		SysProcAttr: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL},
	}
	stderr, err := child.StderrPipe()
	if err != nil {
		return 0, err
	}
	received := make(chan os.Signal, len(signals))
	signal.Notify(received, signals...)
	if err := child.Start(); err != nil {
		return 0, err
	}
	go func() {
		for s := range received {
			_ = child.Process.Signal(s) // fails only if it has already ended
		}
	}()
	exhausted, denied := relay(os.Stderr, stderr)
	if err := child.Wait(); child.ProcessState == nil {
		return 0, err
	}
	if exhausted {
		return 0, exhaustion(float64(child.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)*1024, denied)
	}
	if end := child.ProcessState.Sys().(syscall.WaitStatus); end.Signaled() {
		return 128 + int(end.Signal()), nil // as a shell reports it
	}
	return child.ProcessState.ExitCode(), nil
}

// exhaustion returns the error of a child that held some bytes, and was denied more.
func exhaustion(held, denied float64) error {
	asked := "more"
	if denied > 0 {
		asked = limit.Format(denied) + " more"
	}
	return fmt.Errorf("the job needs more than the memory limit of %s that ulimit sets: it had filled %s, and asked for %s (%s)",
		limit.Format(limit.Rlimit()), limit.Format(held), asked, limit.Remedy())
}
