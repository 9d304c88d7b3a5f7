package graph

import (
	"fmt"
	"runtime"
	"sync/atomic"
)

// origin records when and where an expression was built.
type origin struct {
	id      uint64 // rises with time
	written uint64 // the id of the expression that this one copies, or else its own
	callers []uintptr
	site    string // stands in for callers
	place   *Place // likewise
	forward *Expr  // whose derivative this is part of
}

// maxCallers is the number of frames kept: those of graph and ops, and a few of their user's.
const maxCallers = 16

var lastID atomic.Uint64

func here() origin {
	callers, id := make([]uintptr, maxCallers), lastID.Add(1)
	return origin{id: id, written: id, callers: callers[:runtime.Callers(3, callers)]}
}

// where returns the file and line of the nearest caller outside graph and ops. A line of one of
// our own problems would tell its user nothing, so that gives the problem's name.
func (e *Expr) where() string {
	switch {
	case e.forward != nil:
		return fmt.Sprintf("%s, in the derivative of %s", e.source().where(), e.source().label())
	case e.site != "":
		return e.site
	case e.place.inFile():
		return fmt.Sprintf("%s:%d", e.place.File, e.place.Line)
	}
	stack := resolve(e.callers)
	if stack.problem != "" {
		return "the " + stack.problem + " model"
	}
	return fmt.Sprintf("%s:%d", stack.place.File, stack.place.Line)
}

// source returns the expression that a user wrote, of which e may be a derivative of any order.
func (e *Expr) source() *Expr {
	for e.forward != nil {
		e = e.forward
	}
	return e
}

// At calls build, and has messages about the expressions that it makes name site in place of a line
// of Go. It serves front ends that build graphs from their own source files. The innermost At wins.
func At(site string, build func() []*Expr) []*Expr {
	return marked(build, func(e *Expr) {
		if e.site == "" && !e.place.inFile() {
			e.site = site
		}
	})
}

// marked calls build, and then mark on each expression that it made and returned or built on. No one
// else has seen those yet, so they may still be changed.
func marked(build func() []*Expr, mark func(*Expr)) []*Expr {
	before, seen := lastID.Load(), map[*Expr]bool{}
	results := build()
	for pending := append([]*Expr{}, results...); len(pending) > 0; {
		e := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if e != nil && e.id > before && !seen[e] {
			seen[e] = true
			mark(e)
			pending = append(pending, e.args...)
		}
	}
	return results
}
