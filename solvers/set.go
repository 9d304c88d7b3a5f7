package solvers

import (
	"fmt"
	"math"
	"slices"
)

// A Set is a closed convex set.
type Set interface {
	// Project replaces x with the nearest point of the set. It returns an
	// error if the set is empty, invalid or of another dimension than x.
	Project(x []float64) error
}

// A shape is a Set whose geometry is known. Its other methods assume that check passed.
type shape interface {
	check(n int) error
	project(x []float64)
}

// A factor is any shape but a Product.
type factor interface {
	shape
	// addFace records in f, from offset on, the face onto which z projects as p.
	addFace(f *face, offset int, z, p []float64)
	// bounds returns an interval that holds coordinate i.
	bounds(i int) (lower, upper float64)
	// section returns the values that x[from:to] can take with the rest of x held.
	section(x []float64, from, to int) (Set, error)
}

// shapeOf gives any set a geometry. A nil set is the whole space.
func shapeOf(s Set) shape {
	switch s := s.(type) {
	case nil:
		return Box{}
	case shape:
		return s
	}
	return userSet{s}
}

func checkAndProject(s shape, x []float64) error {
	if err := s.check(len(x)); err != nil {
		return fmt.Errorf("solvers: %w", err)
	}
	s.project(x)
	return nil
}

// A Block gives a set to Size consecutive variables. A nil Set leaves them free.
type Block struct {
	Size int
	Set  Set
}

// Product is the Cartesian product of its blocks, such as one ball for each agent.
type Product []Block

// Project implements [Set].
func (p Product) Project(x []float64) error { return checkAndProject(p, x) }

func (p Product) check(n int) error {
	left := n
	for i, b := range p {
		if b.Size < 1 || b.Size > left {
			return fmt.Errorf("block %d has size %d, with %d of %d variables left: sizes must be positive and add up", i, b.Size, left, n)
		}
		if err := shapeOf(b.Set).check(b.Size); err != nil {
			return fmt.Errorf("block %d: %w", i, err)
		}
		left -= b.Size
	}
	if left > 0 {
		return fmt.Errorf("the blocks cover %d of %d variables: add a block for the rest", n-left, n)
	}
	return nil
}

func (p Product) project(x []float64) {
	for _, b := range p {
		shapeOf(b.Set).project(x[:b.Size])
		x = x[b.Size:]
	}
}

// eachFactor visits the factors of s, which spans the variables from:to.
func eachFactor(s shape, from, to int, visit func(s factor, from, to int)) {
	p, ok := s.(interface{ blocks() []Block })
	if !ok {
		visit(s.(factor), from, to)
		return
	}
	for _, b := range p.blocks() {
		eachFactor(shapeOf(b.Set), from, from+b.Size, visit)
		from += b.Size
	}
}

func (p Product) blocks() []Block { return p }

// equalizeWithinFactors raises weights to their maximum within each factor but a box.
// In such a diagonal metric, the nearest point of s is the Euclidean one.
func equalizeWithinFactors(weights []float64, s shape) {
	eachFactor(s, 0, len(weights), func(s factor, from, to int) {
		if !isBox(s) {
			fill(weights[from:to], slices.Max(weights[from:to]))
		}
	})
}

// A userSet is a Set known only by its projection.
type userSet struct{ Set }

func (u userSet) check(n int) error { return u.Project(make([]float64, n)) }

// project marks a failure with NaN, which no solver accepts as a point.
func (u userSet) project(x []float64) {
	if u.Project(x) != nil {
		fill(x, math.NaN())
	}
}

// addFace estimates the face from the projection of a point near z.
func (u userSet) addFace(f *face, offset int, z, p []float64) {
	const (
		length        = 1e-7 // of the difference, relative to z: about √epsilon
		flatCurvature = 1e-5 // a smaller curvature is the error of that difference
	)
	if slices.Equal(z, p) {
		return
	}
	nudge := randomDirection(newRand(0), len(z))
	near := make([]float64, len(z))
	h := length * size(z)
	advance(near, u, z, h, nudge)
	normal := f.normal[offset : offset+len(z)]
	for i := range z {
		if near[i] == p[i] {
			f.fixed = append(f.fixed, offset+i)
			nudge[i] = 0
		} else {
			normal[i] = z[i] - p[i]
		}
	}
	if normalize(normal) {
		removeAlong(nudge, normal)
		curvature := h*norm2(nudge)/distance2(near, p) - 1
		if curvature < flatCurvature {
			curvature = 0
		}
		f.active = append(f.active, activeConstraint{offset, offset + len(z), curvature})
	}
}

func (userSet) bounds(int) (lower, upper float64) { return math.Inf(-1), math.Inf(1) }

func (u userSet) section(x []float64, from, to int) (Set, error) {
	if to-from < len(x) {
		return nil, fmt.Errorf("a %T spans several players: give each its own block of a Product, or use Constraints", u.Set)
	}
	return u.Set, nil
}
