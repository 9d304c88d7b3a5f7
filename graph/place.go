package graph

import (
	"fmt"
	"path"
	"runtime"
	"strings"
	"sync"
)

// A Place is an operation in the source of a graph. A diagnosis uses it to speak in its user's terms.
// Any field may be empty. A Place must not be changed once it has been given to [Within].
type Place struct {
	File         string
	Line, Column int    // Column need only tell apart the operations of one line
	Equation     string // its number in a paper, for a graph that has no source file

	Text     string   // the operation as it is written, such as "`gamma * v`"
	Name     string   // the name that its result is given, such as "`total`"
	Operands []string // the two sides of a binary operator, as they are written
	Returned bool     // its result is that of the function that it lies in

	Caller *Place // the call of the function that it lies in
}

func (p *Place) inFile() bool { return p != nil && p.File != "" }

// Within is [At] for a front end that knows more than the line. The innermost Within wins.
func Within(place *Place, build func() []*Expr) []*Expr {
	return marked(build, func(e *Expr) {
		if e.place == nil {
			e.place = place
		}
	})
}

// An Origin says where and when an expression was written. Copies, such as [Substitute] makes, keep it.
type Origin struct {
	// Place is the one given to [Within], or else the line of Go that called this package or ops.
	// It is nil inside one of Gradus's own problems, where a line would tell a user nothing.
	Place *Place
	// Part tells apart the expressions that one operation is built from. It is the same each time that operation runs.
	Part string
	// Order rises with time.
	Order uint64
}

// Origin returns that of e. A part of a derivative has the Place of what was differentiated.
func (e *Expr) Origin() Origin {
	if e.Err() != nil {
		return Origin{}
	}
	source := e.source()
	o := Origin{Place: source.place, Part: resolve(e.callers).part, Order: e.written}
	if stack := resolve(source.callers); !o.Place.inFile() && stack.problem == "" {
		o.Place = stack.place
	}
	return o
}

// A callStack is the Go calls that built an expression, split at the first outside graph and ops.
type callStack struct {
	part    string // the lines up to and including that call
	place   *Place // that call, and its callers
	problem string // the name of our own problem in which it lies, if it does
}

// callStacks caches resolve. It has one entry for each path through the program's code.
var callStacks sync.Map

func resolve(callers []uintptr) *callStack {
	var key [maxCallers]uintptr
	copy(key[:], callers)
	if known, ok := callStacks.Load(key); ok {
		return known.(*callStack)
	}
	const module = "github.com/gradus-go/gradus/"
	stack := new(callStack)
	next := &stack.place
	for frames, more := runtime.CallersFrames(callers), true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		if stack.place == nil {
			stack.part += fmt.Sprintf("%s:%d ", path.Base(f.File), f.Line)
			test := strings.HasSuffix(f.File, "_test.go")
			inside := strings.HasPrefix(f.Function, module+"graph.") || strings.HasPrefix(f.Function, module+"ops")
			if inside && !test && more {
				if f.Func != nil { // it is not inlined, so the offset tells apart the calls on its line
					stack.part += fmt.Sprint(f.PC-f.Entry, " ")
				}
				continue
			}
			if rest, ok := strings.CutPrefix(f.Function, module+"problems/"); ok && !test {
				stack.problem = rest[:strings.IndexAny(rest, "./")]
			}
		}
		*next = &Place{File: path.Base(f.File), Line: f.Line, Column: int(f.PC - f.Entry)}
		next = &(*next).Caller
	}
	callStacks.Store(key, stack)
	return stack
}
