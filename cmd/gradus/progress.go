package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// A console is standard error, together with the progress of the command. On a terminal progress is
// a bar. In a log it is a line now and then, which comes even from work that reports nothing.
type console struct {
	terminal bool
	command  string // names the work, where it reports nothing

	mutex    sync.Mutex // guards the rest, and the state of every meter
	w        io.Writer
	meter    *meter // nil unless one is open
	advanced bool   // some work has reported progress, so it has a result to lose
}

func newConsole(stderr io.Writer) *console {
	file, ok := stderr.(*os.File)
	return &console{w: stderr, terminal: ok && term.IsTerminal(int(file.Fd()))}
}

// console returns that of the command, or a silent one if standard error is no console.
func (o *options) console() *console {
	if c, ok := o.stderr.(*console); ok {
		return c
	}
	return newConsole(io.Discard)
}

func (c *console) Write(p []byte) (int, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.w.Write(p)
}

func (c *console) hasAdvanced() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.advanced
}

// The pause between lines of progress is a quarter of the time that has passed, within these bounds.
// So a quick job prints none, and a day's job does not flood its log.
const (
	shortestPause = 10 * time.Second
	longestPause  = 5 * time.Minute
)

// logProgress prints lines of progress until stop is called, unless the console is a terminal.
func (c *console) logProgress() (stop func()) {
	if c.terminal {
		return func() {}
	}
	var logger sync.WaitGroup
	stopped, began := make(chan struct{}), time.Now()
	logger.Go(func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(min(max(shortestPause, time.Since(began)/4), longestPause)):
				fmt.Fprintf(c, "gradus: after %v: %s\n", time.Since(began).Round(time.Second), c.state())
			}
		}
	})
	return func() {
		close(stopped)
		logger.Wait()
	}
}

// state says what the command is doing.
func (c *console) state() string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	switch m := c.meter; {
	case m == nil:
		return c.command + " is still at work"
	case m.total <= 1:
		return m.what
	default:
		return fmt.Sprintf("%s; %d of %d done", m.what, m.done, m.total)
	}
}

// redrawInterval is the least time between two drawings of a bar, which is as fast as one can read it.
const redrawInterval = 100 * time.Millisecond

// A meter follows one piece of work. Its methods may be called concurrently. Their errors are those
// of drawing the bar, and need stop nothing.
type meter struct {
	console     *console
	bar         *progressbar.ProgressBar
	what        string
	done, total int
}

// progress returns a meter of total steps, or of an unknown number for −1. Close it before printing.
func (o *options) progress(total int, what string) *meter {
	c := o.console()
	m := &meter{console: c, what: what, total: total, bar: progressbar.NewOptions(total,
		progressbar.OptionSetVisibility(c.terminal),
		progressbar.OptionSetWriter(c),
		progressbar.OptionSetDescription(what),
		progressbar.OptionSetWidth(20),
		progressbar.OptionSetPredictTime(false),
		progressbar.OptionSetSpinnerChangeInterval(0), // a spinner's own goroutine races with ChangeMax
		progressbar.OptionThrottle(redrawInterval),
		progressbar.OptionClearOnFinish())}
	m.update(func() { c.meter = m })
	return m
}

func (m *meter) update(change func()) {
	m.console.mutex.Lock()
	defer m.console.mutex.Unlock()
	change()
}

// Describe says what the work is doing now.
func (m *meter) Describe(what string) {
	m.update(func() { m.what = what })
	m.bar.Describe(what)
}

// Set gives the number of steps that are done.
func (m *meter) Set(done int) error {
	m.update(func() { m.done, m.console.advanced = done, true })
	return m.bar.Set(done)
}

// Add counts more steps as done.
func (m *meter) Add(steps int) error {
	m.update(func() { m.done, m.console.advanced = m.done+steps, true })
	return m.bar.Add(steps)
}

// ChangeMax gives the number of steps in all.
func (m *meter) ChangeMax(total int) {
	m.update(func() { m.total = total })
	m.bar.ChangeMax(total)
}

// Close ends the work, and clears its bar.
func (m *meter) Close() error {
	m.update(func() { m.console.meter = nil })
	return m.bar.Close()
}
