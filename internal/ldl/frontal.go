package ldl

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/internal/limit"
)

// A front is a dense symmetric matrix on some of the variables, of which the upper triangle is stored by rows.
// The first of them are fully summed: no later front adds to their rows, so they may be pivots.
type front struct {
	variables   []int
	a           []float64
	fullySummed int
}

func (m *front) row(i int) []float64 { return m.a[i*len(m.variables):][:len(m.variables)] }

func (m *front) at(i, j int) *float64 { return &m.a[min(i, j)*len(m.variables)+max(i, j)] }

// A contribution is what remains of a front after its pivots, on its way to the parent.
// It begins with the delayed variables, which were fully summed but made no stable pivot.
type contribution struct {
	variablesAt, valuesAt int // in the stacks
	order, delayed        int
}

// frontalWork is the memory of an elimination, kept from one to the next.
type frontalWork struct {
	front
	local []int // the position of each variable in the front, or none
	// magnitude sums the sizes of the terms of each diagonal entry, which bounds its rounding error.
	magnitude []float64

	waiting       []contribution
	variableStack []int
	valueStack    []float64
}

// eliminate computes the factors, one supernode after another.
func (f *Factorization) eliminate() (Inertia, error) {
	w := &f.work
	w.local, w.magnitude = w.local[:0], w.magnitude[:0]
	for k := range f.order {
		w.local, w.magnitude = append(w.local, none), append(w.magnitude, math.Abs(f.value[f.start[k]]))
	}
	w.waiting, w.variableStack, w.valueStack = w.waiting[:0], w.variableStack[:0], w.valueStack[:0]
	f.factors.reset()
	for _, s := range f.supernodes {
		if err := f.assemble(s); err != nil {
			return Inertia{}, err
		}
		done := f.pivotFront()
		switch {
		case !s.isRoot:
			w.push(done)
		case done < len(w.variables): // A root always has a stable pivot, unless it holds NaN.
			return Inertia{}, errors.New("ldl: the factors overflowed")
		}
	}
	return f.factors.inertia, nil
}

// assemble sums the front of a supernode from its columns of the matrix and the contributions of its children.
func (f *Factorization) assemble(s supernode) error {
	w := &f.work
	children := w.waiting[len(w.waiting)-s.children:]
	w.variables = w.variables[:0]
	for k := s.from; k < s.to; k++ {
		w.include(k)
	}
	for _, c := range children {
		w.include(w.variableStack[c.variablesAt:][:c.delayed]...)
	}
	w.fullySummed = len(w.variables)
	w.include(f.row[f.start[s.from]:f.start[s.to]]...)
	for _, c := range children {
		w.include(w.variableStack[c.variablesAt:][:c.order]...)
	}

	if order := float64(len(w.variables)); f.MaxWork > 0 && order*order*order/6 > f.MaxWork {
		return fmt.Errorf("ldl: unstable pivots have gathered in a dense block of order %d, so the matrix is most likely singular", len(w.variables))
	}
	size := len(w.variables) * len(w.variables)
	if size > cap(w.a) {
		const copies = 3 // the front, its contribution and its factors
		if err := limit.CheckMemory(fmt.Sprintf("ldl: factoring a dense block of order %d", len(w.variables)), 8*copies*float64(size)); err != nil {
			return err
		}
	}
	w.a = slices.Grow(w.a[:0], size)[:size]
	clear(w.a)
	for k := s.from; k < s.to; k++ {
		for p := f.start[k]; p < f.start[k+1]; p++ {
			*w.at(w.local[k], w.local[f.row[p]]) += f.value[p]
		}
	}
	for _, c := range children {
		variables, values := w.variableStack[c.variablesAt:][:c.order], w.valueStack[c.valuesAt:]
		for at, i := range variables {
			for p, j := range variables[at:] {
				*w.at(w.local[i], w.local[j]) += values[p]
			}
			values = values[c.order-at:]
		}
	}
	if len(children) > 0 {
		w.variableStack, w.valueStack = w.variableStack[:children[0].variablesAt], w.valueStack[:children[0].valuesAt]
		w.waiting = w.waiting[:len(w.waiting)-len(children)]
	}
	for _, i := range w.variables {
		w.local[i] = none
	}
	return nil
}

// include adds to the front those of the variables that it lacks.
func (w *frontalWork) include(variables ...int) {
	for _, i := range variables {
		if w.local[i] == none {
			w.local[i], w.variables = len(w.variables), append(w.variables, i)
		}
	}
}

// push stacks the front, less its first variables, which have been eliminated.
func (w *frontalWork) push(done int) {
	w.waiting = append(w.waiting, contribution{
		variablesAt: len(w.variableStack), valuesAt: len(w.valueStack),
		order: len(w.variables) - done, delayed: w.fullySummed - done,
	})
	w.variableStack = append(w.variableStack, w.variables[done:]...)
	for i := done; i < len(w.variables); i++ {
		w.valueStack = append(w.valueStack, w.row(i)[i:]...)
	}
}
