package group

import (
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A Group is a job object, whose processes the system kills when its one handle is closed.
type Group struct{ job windows.Handle }

// Start starts cmd in a new group. The caller waits for cmd, and calls Close once.
func Start(cmd *exec.Cmd) (*Group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	g := &Group{job}
	if err := g.start(cmd); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func (g *Group) start(cmd *exec.Cmd) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return err
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.CreationFlags |= windows.CREATE_NEW_PROCESS_GROUP // so that Ctrl-C reaches only this process
	if err := cmd.Start(); err != nil {
		return err
	}
	if err = g.add(cmd.Process.Pid); err != nil {
		_ = cmd.Process.Kill() // fails only if it has already ended
		_ = cmd.Wait()         // reports the kill
	}
	return err
}

func (g *Group) add(pid int) error {
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, uint32(pid))
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(process) }() // the handle is valid
	return windows.AssignProcessToJobObject(g.job, process)
}

// Terminate ends the processes. Windows has no gentler way to ask.
func (g *Group) Terminate() { _ = windows.TerminateJobObject(g.job, 1) } // Close is still to come

// Close kills the processes.
func (g *Group) Close() { _ = windows.CloseHandle(g.job) } // the handle is valid

// Shell returns the command that has the system's shell run a line.
func Shell(line string) *exec.Cmd {
	cmd := exec.Command("cmd")
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd /S /C "` + line + `"`} // cmd.exe has its own rules for quotes
	return cmd
}
