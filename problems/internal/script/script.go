// Package script runs Starlark on symbolic tensors, to build graphs.
//
// A script is Starlark with NumPy's operators, subscripts and functions. Whatever depends on no
// variable is computed at once, and is a plain number if it has no axes. The rest becomes a graph
// whose messages name the script's lines. A script reaches nothing but the tables beside it, and
// stops when it has spent a budget of steps.
//
// Source passes through [respell], which lets Starlark's parser read NumPy's syntax, and through
// [instrument], which hands every operator, subscript and call to this package.
package script

import (
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/gradus-go/gradus/graph"
)

// MaxSize is the most bytes of source that a script has.
const MaxSize = 4 << 20

var dialect = &syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true, Recursion: true}

// Source is a script before it has run.
type Source struct {
	File      string // for messages
	Text      string
	Tables    fs.FS     // what load may read
	Output    io.Writer // for print
	Overrides []string  // each name=value, which replaces a top-level assignment
	Seed      uint64    // of normal and uniform
}

// Script is a script whose top level has run. It is safe for concurrent use.
type Script struct {
	source  Source
	globals starlark.StringDict
	lines   map[string]int32 // where the top level last binds each name

	cancellation cancellation

	mu      sync.Mutex // guards the run under way:
	thread  *starlark.Thread
	nodes   int     // varying tensors made
	numbers float64 // elements of fixed arrays made or read
	fault   error   // raised where Starlark takes no error
	random  *rand.Rand
	places  places
	tracing int // how many functions are under way whose one trace stands for many calls
	// tracingPlayers counts those of them that are a cost(i, z). Their symbolic i stands for a known
	// number, so a subscript such as z[i - 1] may count from the end.
	tracingPlayers int
}

// Run runs the top level of a script.
func Run(source Source) (*Script, error) {
	s := &Script{source: source}
	file, err := parse(source.File, source.Text)
	if err != nil {
		return nil, err
	}
	s.lines, s.places = map[string]int32{}, newPlaces(source.File, file)
	for _, name := range boundNames(file.Stmts) {
		s.lines[name.Name] = name.NamePos.Line
	}
	predeclared := s.predeclared()
	if err := s.override(file, predeclared); err != nil {
		return nil, err
	}
	if s.globals, err = s.execute(file, predeclared); err != nil {
		return nil, err
	}
	return s, nil
}

func parse(name, text string) (*syntax.File, error) {
	if len(text) > MaxSize {
		return nil, fmt.Errorf("%s is past the limit of %d MiB for a script: load its data from a table", name, MaxSize>>20)
	}
	file, err := dialect.Parse(name, respell(text), 0)
	if err == nil {
		err = instrument(file)
	}
	return file, explainSyntax(err, text)
}

func (s *Script) execute(file *syntax.File, predeclared starlark.StringDict) (globals starlark.StringDict, err error) {
	program, err := starlark.FileProgram(file, predeclared.Has)
	if err != nil {
		return nil, explainSyntax(err, "")
	}
	err = s.run(func() error {
		globals, err = program.Init(s.thread, predeclared)
		return err
	})
	return globals, err
}

// run does work on a new thread, with the whole budget.
func (s *Script) run(work func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nodes, s.numbers, s.fault = 0, 0, nil
	s.random = s.newStream()
	s.thread = &starlark.Thread{
		Print:      func(_ *starlark.Thread, text string) { fmt.Fprintln(s.source.Output, text) },
		OnMaxSteps: func(*starlark.Thread) { s.abort(errSteps) },
	}
	s.thread.SetMaxExecutionSteps(maxSteps)
	err := work()
	if s.fault != nil {
		return s.fault
	}
	return s.explain(err)
}

// Has reports whether the script gives a top-level name a value other than None.
func (s *Script) Has(name string) bool {
	return s.globals.Has(name) && s.globals[name] != starlark.None
}

// Defines reports whether a top-level name is that of a function.
func (s *Script) Defines(name string) bool {
	_, ok := s.globals[name].(starlark.Callable)
	return ok
}

// Errorf returns an error placed at the line that binds a top-level name, if there is one.
func (s *Script) Errorf(name, format string, args ...any) error {
	return fmt.Errorf("%s: %w", s.siteOf(name), fmt.Errorf(format, args...))
}

func (s *Script) siteOf(name string) string {
	if line, ok := s.lines[name]; ok {
		return fmt.Sprintf("%s:%d", s.source.File, line)
	}
	return s.source.File
}

// Array returns a top-level number, list or array, which the script must have.
func (s *Script) Array(name string) (data []float64, shape graph.Shape, err error) {
	err = s.run(func() error {
		t, err := s.asTensor(s.globals[name])
		if err != nil {
			return s.Errorf(name, "%s: %w", name, err)
		}
		data, shape = slices.Clone(t.data), t.shape
		return nil
	})
	return data, shape, err
}

// Numbers returns the finite numbers that the top level names.
func (s *Script) Numbers() map[string]float64 {
	numbers := map[string]float64{}
	for name, value := range s.globals {
		if v, ok := starlark.AsFloat(value); ok && !math.IsNaN(v-v) {
			numbers[name] = v
		}
	}
	return numbers
}
