package ops

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/internal/kernel"
)

// Only the work that leads from one carry to the next has to be done step by step. Loop fission takes
// the rest out of a scan's body and does it for all steps at once: before the loop what needs only the
// xs, and after it the ys and the sums over the steps. Scalar work then runs on vectors and on all
// cores, and a product with a matrix at every step becomes one product of matrices.

const (
	// minSplitSteps is the length from which a batch over the steps fills a vector.
	minSplitSteps = 8

	// A value that passes between the loop and a batch is kept for every step. That pays if it is so small
	// that one step's work on it is mostly overhead, or if it saves reading a much larger matrix.
	maxSmallSize   = 256
	minMatrixRatio = 4

	// maxStacked bounds the elements that are kept so, over all steps.
	maxStacked = 1 << 25
)

// A split says where each part of a loop's body is computed.
type split struct {
	*loop
	order   []*graph.Expr        // the body's expressions that change from step to step, arguments first
	early   map[*graph.Expr]bool // the xs, and what is computed from them before the loop
	inLoop  map[*graph.Expr]bool // the carries, and what is computed step by step
	late    map[int]*graph.Expr  // by output, the y or the term of a sum that is computed after the loop
	passed  []*graph.Expr        // the values that a later part reads, other than the xs
	changes map[*graph.Expr]bool // the members of order
}

func (l *loop) split() *split {
	s := l.newSplit(l.steps >= minSplitSteps)
	size := 0.0
	for _, e := range s.passed {
		size += float64(l.steps) * float64(e.Size())
	}
	if size > maxStacked {
		return l.newSplit(false)
	}
	return s
}

// newSplit leaves everything in the loop unless batches is set.
func (l *loop) newSplit(batches bool) *split {
	s := &split{loop: l, early: map[*graph.Expr]bool{}, inLoop: map[*graph.Expr]bool{}, late: map[int]*graph.Expr{}}
	s.sort()
	for i, v := range l.inputs[:l.carries+l.xs] {
		s.inLoop[v], s.early[v] = i < l.carries, i >= l.carries
	}
	if batches {
		s.chooseEarly()
		s.proposeLate()
	}
	for i, out := range l.outputs {
		if s.late[i] == nil {
			s.keepInLoop(out)
		}
	}
	for _, e := range s.order {
		if e.Op() != nil && !s.batchable(e) {
			s.keepInLoop(e)
		}
	}
	for settled := false; !settled; { // what returns to the loop may make others not worth moving
		settled = true
		for i, out := range l.outputs {
			if s.late[i] != nil && !s.worthMoving(s.late[i]) {
				delete(s.late, i)
				s.keepInLoop(out)
				settled = false
			}
		}
	}
	s.findPassed()
	return s
}

func (s *split) sort() {
	s.changes = map[*graph.Expr]bool{}
	for _, v := range s.inputs[:s.carries+s.xs] {
		s.changes[v], s.order = true, append(s.order, v)
	}
	var visit func(e *graph.Expr)
	visit = func(e *graph.Expr) {
		if s.changes[e] || e.IsConst() || e.Op() == nil {
			return
		}
		for _, a := range e.Args() {
			visit(a)
		}
		s.changes[e], s.order = true, append(s.order, e)
	}
	for _, out := range s.outputs {
		visit(out)
	}
}

func formOf(e *graph.Expr) fuse.Form {
	if op, ok := e.Op().(fuse.Former); ok {
		return op.Form()
	}
	return fuse.Form{}
}

// batchable reports whether e has a form, and a shape that is within the limits for all steps at once.
func (s *split) batchable(e *graph.Expr) bool {
	return formOf(e).Kind != 0 && graph.Var("", append([]int{s.steps}, e.Shape()...)...).Err() == nil
}

// matrixSize returns the size of the largest matrix that a product reads or writes, or 0 for another op.
func matrixSize(e *graph.Expr) int {
	if formOf(e).Kind != fuse.MatMul {
		return 0
	}
	return max(e.Size(), e.Args()[0].Size(), e.Args()[1].Size())
}

func worthKeeping(size, matrixSize int) bool {
	return size <= maxSmallSize || size*minMatrixRatio <= matrixSize
}

func (s *split) chooseEarly() {
	matrices := map[*graph.Expr]int{} // the largest matrix in a product at or below each
	for _, e := range s.order[s.carries+s.xs:] {
		ready := s.batchable(e)
		matrices[e] = matrixSize(e)
		for _, a := range e.Args() {
			ready, matrices[e] = ready && (s.early[a] || !s.changes[a]), max(matrices[e], matrices[a])
		}
		s.early[e] = ready && worthKeeping(e.Size(), matrices[e])
	}
}

// proposeLate lists the ys, and the terms of the carries that only add up terms.
func (s *split) proposeLate() {
	readers := map[*graph.Expr]int{}
	for _, e := range s.order {
		for _, a := range e.Args() {
			readers[a]++
		}
	}
	for _, out := range s.outputs {
		readers[out]++
	}
	for i, out := range s.outputs {
		if i >= s.carries {
			s.late[i] = out
			continue
		}
		carry, args := s.inputs[i], out.Args()
		if isSum(out) && len(args) == 2 && args[0] == carry && readers[carry] == 1 && readers[out] == 1 && !s.remembers {
			s.late[i] = args[1]
		}
	}
}

// isSum reports whether e adds terms of its own shape.
func isSum(e *graph.Expr) bool {
	broadcasts := func(a *graph.Expr) bool { return !slices.Equal(a.Shape(), e.Shape()) }
	f := formOf(e)
	return f.Kind == fuse.Map && f.Code == kernel.Add && !slices.ContainsFunc(e.Args(), broadcasts)
}

func (s *split) keepInLoop(e *graph.Expr) {
	if s.changes[e] && !s.early[e] && !s.inLoop[e] {
		s.inLoop[e] = true
		for _, a := range e.Args() {
			s.keepInLoop(a)
		}
	}
}

// worthMoving reports whether computing e after the loop repays keeping what it reads from the loop.
func (s *split) worthMoving(e *graph.Expr) bool {
	kept, matrix := 0, 0
	seen := map[*graph.Expr]bool{}
	var visit func(e *graph.Expr)
	visit = func(e *graph.Expr) {
		if seen[e] || !s.changes[e] || s.early[e] {
			return
		}
		if seen[e] = true; s.inLoop[e] {
			kept += e.Size()
			return
		}
		matrix = max(matrix, matrixSize(e))
		for _, a := range e.Args() {
			visit(a)
		}
	}
	visit(e)
	return !s.inLoop[e] && worthKeeping(kept, matrix)
}

// findPassed lists what one part computes and a later one reads.
func (s *split) findPassed() {
	read := map[*graph.Expr]bool{}
	sums := map[*graph.Expr]bool{} // over the steps, of which only the terms are computed
	for i, out := range s.outputs {
		if late := s.late[i]; late != nil {
			sums[out], out = i < s.carries, late
		}
		if s.early[out] || s.late[i] != nil && s.inLoop[out] {
			read[s.viewed(out)] = true
		}
	}
	for _, e := range s.order {
		for _, a := range e.Args() {
			if !sums[e] && (s.early[a] && !s.early[e] || s.inLoop[a] && !s.inLoop[e]) {
				read[s.viewed(a)] = true
			}
		}
	}
	s.passed = slices.DeleteFunc(slices.Clone(s.order), func(e *graph.Expr) bool { return !read[e] || s.isX(e) })
}

func (s *split) isX(e *graph.Expr) bool { return s.early[e] && e.Op() == nil }

// viewed returns the value of which e is only a view, if that is no dearer to keep. The later part then
// takes the view for itself, at no cost.
func (s *split) viewed(e *graph.Expr) *graph.Expr {
	best := e
	for {
		f := formOf(e)
		_, consecutive := f.Index.First()
		isView := f.Kind == fuse.Reshape || f.Kind == fuse.Transpose || f.Kind == fuse.Take && consecutive ||
			f.Kind == fuse.Map && f.Code == kernel.Copy
		if !isView || !s.changes[e.Args()[0]] || !s.batchable(e) {
			return best
		}
		if e = e.Args()[0]; s.isX(e) || e.Size() <= best.Size() {
			best = e
		}
	}
}
