// Package protocol calls the functions of a program in another language, over its standard input and
// output. docs/external.md specifies the lines, of which this is a sample:
//
//	← @gradus ready 1 start objective gradient
//	→ call objective double:2:0.5,1
//	← @gradus ok double::1.25
//	→ time 0.05 gradient double:2:0.5,1
//	← @gradus ok double:3:0.021,0.02,0.02 double:2:1,2
package protocol

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gradus-go/gradus/internal/table"
	"github.com/gradus-go/gradus/problems/external/internal/group"
)

// version is that of the protocol, which a program gives in its first line.
const version = "1"

const (
	// leastLoading is the time that a program has to become ready, however short its Limit. Starting an
	// interpreter and importing a large library take seconds, whatever a call takes.
	leastLoading = 10 * time.Second
	// grace is the time that a program has to end by itself, before it is killed.
	grace = time.Second
)

// Settings describe a program that is to be started.
type Settings struct {
	Name     string        // for messages
	Preamble string        // is written to its input before anything else
	Limit    time.Duration // of one call
	Output   io.Writer     // takes what it prints; if nil, the last of that goes into the error if it ends
}

// A Program is a running process that speaks the protocol. It serves one goroutine at a time, but
// may be closed from any.
type Program struct {
	Settings
	Functions []string // the names that it offers

	cmd     *exec.Cmd
	input   io.WriteCloser
	replies chan string
	printed *relay
	exited  chan struct{} // closed when the process has ended, and its output has been read

	life context.Context // its cause is why the program has ended
	end  context.CancelCauseFunc
	dead chan struct{} // closed when all its processes have been killed
	once sync.Once

	timing  bool        // a call of Time is under way, whose deadline is that of one call and not of a whole job
	overdue atomic.Bool // it is being ended for taking too long
}

// Start starts cmd and waits until it is ready. The program is killed when ctx ends.
func Start(ctx context.Context, cmd *exec.Cmd, settings Settings) (*Program, error) {
	p := &Program{
		Settings: settings, cmd: cmd, replies: make(chan string, 1), printed: &relay{to: settings.Output},
		exited: make(chan struct{}), dead: make(chan struct{}),
	}
	if err := p.launch(ctx); err != nil {
		return nil, fmt.Errorf("%s cannot be started: %w", p.Name, err)
	}
	if err := p.greet(ctx); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Program) launch(ctx context.Context) (err error) {
	output := &splitter{replies: p.replies, printed: p.printed}
	// A child of the program may hold its output open after it has ended, so the wait for that is bounded.
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = output, p.printed, grace
	if p.input, err = p.cmd.StdinPipe(); err != nil {
		return err
	}
	processes, err := group.Start(p.cmd)
	if err != nil {
		return err
	}
	go func() {
		_ = p.cmd.Wait() // ProcessState says how it ended
		output.flush()
		close(p.exited)
	}()
	p.life, p.end = context.WithCancelCause(ctx)
	context.AfterFunc(p.life, func() {
		if p.overdue.Load() {
			p.printed.begin(false)
			processes.Terminate() // on which Python's adapter prints a traceback
			p.awaitExit()
		}
		processes.Close()
		p.awaitExit()
		close(p.dead)
	})
	return nil
}

func (p *Program) awaitExit() {
	select {
	case <-p.exited:
	case <-time.After(grace):
	}
}

// greet reads the program's first line.
func (p *Program) greet(ctx context.Context) error {
	const during = "while loading"
	words, err := p.exchange(ctx, []byte(p.Preamble), during, max(p.Limit, leastLoading))
	switch {
	case err != nil:
		return err
	case len(words) < 2 || words[0] != "ready":
		return p.violation(during, fmt.Errorf("its first line must begin %q", marker+"ready "+version))
	case words[1] != version:
		return fmt.Errorf("%s speaks version %.20s of the protocol, but this release of Gradus speaks %s", p.Name, words[1], version)
	}
	p.Functions = words[2:]
	return nil
}

// Has reports whether the program offers a function.
func (p *Program) Has(function string) bool { return slices.Contains(p.Functions, function) }

// Call returns the results of a function.
func (p *Program) Call(ctx context.Context, function string, args ...Array) ([]Array, error) {
	p.printed.begin(false)
	return p.request(ctx, "call", function, args, p.Limit)
}

// Time has the program call a function again and again, until the given time has passed. It returns
// the last results, and the time of each call by the program's own clock. Printing is not shown.
// A deadline of ctx takes the place of the Limit.
func (p *Program) Time(ctx context.Context, atLeast time.Duration, function string, args ...Array) ([]Array, []time.Duration, error) {
	p.printed.begin(true)
	p.timing = true
	defer func() { p.timing = false }()
	limit := atLeast + p.Limit
	if deadline, ok := ctx.Deadline(); ok {
		limit = time.Until(deadline) + grace // so that ctx ends first
	}
	results, err := p.request(ctx, fmt.Sprint("time ", atLeast.Seconds()), function, args, limit)
	if err != nil {
		return nil, nil, err
	}
	const longest = 1e9 // seconds, which a Duration can hold
	notATime := func(seconds float64) bool { return !(0 <= seconds && seconds < longest) }
	if len(results) == 0 || len(results[0].Values) == 0 || slices.ContainsFunc(results[0].Values, notATime) {
		return nil, nil, p.violation("in timing "+function, errors.New("its first array must hold the seconds of each call"))
	}
	var times []time.Duration
	for _, seconds := range results[0].Values {
		times = append(times, time.Duration(seconds*float64(time.Second)))
	}
	return results[1:], times, nil
}

func (p *Program) request(ctx context.Context, verb, function string, args []Array, limit time.Duration) (results []Array, err error) {
	line, during := []byte(verb+" "+function), "in "+function
	for _, a := range args {
		line = a.appendTo(append(line, ' '))
	}
	if len(args) > 0 && args[0].Name == "" {
		during += " at x = " + table.Brief(args[0].Values)
	}
	if len(p.replies) > 0 {
		return nil, p.violation(during, errors.New("it replied before it was asked"))
	}
	words, err := p.exchange(ctx, append(line, '\n'), during, limit)
	if err != nil {
		return nil, err
	}
	if len(words) == 0 || words[0] != "ok" {
		return nil, p.violation(during, errors.New("a reply must begin with ok or error"))
	}
	for _, word := range words[1:] {
		a, err := parseArray(word)
		if err != nil {
			return nil, p.violation(during, err)
		}
		results = append(results, a)
	}
	return results, nil
}

// exchange sends a line and returns the words of the reply. Any error ends the program, but for one that it reports itself.
func (p *Program) exchange(ctx context.Context, line []byte, during string, limit time.Duration) ([]string, error) {
	if err := p.Err(); err != nil {
		return nil, err
	}
	go func() { _, _ = p.input.Write(line) }() // if the program does not read it, it ends or is too slow
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case reply := <-p.replies:
		return p.interpret(reply, during)
	case <-p.exited:
		if len(p.replies) > 0 { // its last words
			return p.interpret(<-p.replies, during)
		}
		p.end(fmt.Errorf("%s ended (%v) with no answer %s", p.Name, p.cmd.ProcessState, during))
	case <-timer.C:
		p.overdue.Store(true)
		p.end(fmt.Errorf("%s was stopped after %v with no answer %s; --limit allows a call longer", p.Name, limit, during))
	case <-ctx.Done():
		p.overdue.Store(p.timing && errors.Is(ctx.Err(), context.DeadlineExceeded))
		p.end(context.Cause(ctx))
	case <-p.life.Done():
	}
	return nil, p.Err()
}

func (p *Program) interpret(reply, during string) ([]string, error) {
	if verb, text, _ := strings.Cut(strings.TrimSpace(reply), " "); verb == "error" {
		return nil, fmt.Errorf("%s failed %s:\n%s", p.Name, during, strings.TrimSpace(unescape(text)))
	}
	return strings.Fields(reply), nil
}

// violation ends a program that has broken the protocol, since its next reply could not be trusted.
func (p *Program) violation(during string, err error) error {
	p.end(fmt.Errorf("%s broke the protocol %s: %w", p.Name, during, err))
	return p.Err()
}

// Err returns why the program has ended, or nil if it can still be called.
func (p *Program) Err() error {
	err := context.Cause(p.life)
	if err == nil {
		return nil
	}
	<-p.dead
	if unseen := p.printed.unseen(); unseen != "" && !errors.Is(err, context.Canceled) {
		return fmt.Errorf("%w%s", err, unseen)
	}
	return err
}

// Close ends the program's input, gives it a moment to finish, and kills whatever is left of it.
func (p *Program) Close() {
	p.once.Do(func() {
		_ = p.input.Close() // fails only if the program has ended
		if p.life.Err() == nil {
			p.awaitExit()
		}
		p.end(fmt.Errorf("%s is closed", p.Name))
		<-p.dead
	})
}
