//go:build unix

package group

import (
	"fmt"
	"os/exec"
	"syscall"
)

// A Group is a process group. It is not the terminal's, so Ctrl-C reaches only this process.
type Group struct{ watchdog *exec.Cmd }

// watch is the script of the group's leader. It waits for its input to close, which the kernel sees
// to when this process ends in any way, and then kills the group. While it lives, the group's number
// cannot pass to a stranger.
const watch = `trap '' TERM; read line; kill -s KILL 0`

// Start starts cmd in a new group. The caller waits for cmd, and calls Close once.
func Start(cmd *exec.Cmd) (*Group, error) {
	g := &Group{Shell(watch)}
	g.watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := g.watchdog.StdinPipe(); err != nil { // the command holds the pipe open until Wait
		return nil, err
	}
	if err := g.watchdog.Start(); err != nil {
		return nil, fmt.Errorf("starting a shell to watch over it: %w", err)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.watchdog.Process.Pid}
	if err := cmd.Start(); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// Terminate asks the processes to end, which lets them say where they were.
func (g *Group) Terminate() { g.signal(syscall.SIGTERM) }

// Close kills the processes.
func (g *Group) Close() {
	g.signal(syscall.SIGKILL)
	_ = g.watchdog.Wait() // reports the kill
}

func (g *Group) signal(s syscall.Signal) {
	_ = syscall.Kill(-g.watchdog.Process.Pid, s) // fails only if all have ended
}

// Shell returns the command that has the system's shell run a line.
func Shell(line string) *exec.Cmd { return exec.Command("/bin/sh", "-c", line) }
