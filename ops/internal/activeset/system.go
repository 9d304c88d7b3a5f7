// Package activeset turns an approximate solution of a variational inequality over a box into an exact one,
// tests that it is regular, and solves the linear systems that give its derivatives.
//
// The unknowns w are variables followed by multipliers. At a solution each unknown is either held on a bound,
// against which the operator T(w) presses it, or is free and has T(w) = 0. An inactive constraint is a multiplier
// held at zero. By the implicit function theorem the free unknowns move with a parameter θ by
//
//	A·dw = −(∂T/∂θ)·dθ,
//
// where A holds the free rows and columns of ∂T/∂w.
package activeset

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/ops/structure"
)

// A Problem is the operator of a variational inequality.
type Problem struct {
	Variables, Multipliers int
	// Operator writes T(w).
	Operator func(dst, w []float64) error
	// Jacobian is ∂T/∂w. Its Values take w alone.
	Jacobian *structure.BorderedJacobian
	// Owners, unless it is nil, gives the player who minimises over each variable. The owners ascend from 0.
	Owners []int
}

// The sides say where an unknown lies. They are floats, since they travel through a graph.
const (
	AtLower = -1.0
	Free    = 0.0
	AtUpper = 1.0
)

// A SingularError says that the solution is not isolated, or does not move smoothly with the parameters.
type SingularError struct {
	Variable int // one that the equations do not determine
}

func (e *SingularError) Error() string {
	return fmt.Sprintf("the linearised equations do not determine entry %d", e.Variable)
}

// A CurvatureError says that the solution is stationary for a player, but is no minimum of its cost.
type CurvatureError struct{ Player int }

func (e *CurvatureError) Error() string {
	return fmt.Sprintf("the cost of player %d curves downwards", e.Player)
}

var errInfiniteSlope = errors.New("the equations have a derivative that is not finite at the solution")

// A System holds a Problem linearised at one point. It serves one goroutine at a time.
// It keeps factors that can be used again, but no result depends on earlier calls.
type System struct {
	Problem
	matrix     *matrix
	slopes     []float64 // the entries of the Jacobian at the last point
	unconfined *quadraticForm
}

// New returns the system of a problem.
func New(p Problem) *System {
	return &System{Problem: p, matrix: newMatrix(p), slopes: make([]float64, len(p.Jacobian.Rows))}
}

// differentiate evaluates the Jacobian. Entries that are not finite do no harm where an unknown is held.
func (s *System) differentiate(w []float64) error {
	clear(s.slopes)
	if err := s.Jacobian.Values(s.slopes, w); err != nil && !slices.ContainsFunc(s.slopes, notFinite) {
		return err
	}
	return nil
}

func notFinite(v float64) bool { return math.IsNaN(v - v) }

// Linearise prepares Solve for a solution that Refine has given.
func (s *System) Linearise(ctx context.Context, w, sides []float64) error {
	if err := s.differentiate(w); err != nil {
		return err
	}
	return s.matrix.set(ctx, s.slopes, sides)
}

// Solve writes A⁻¹·b, or A⁻ᵀ·b, to the free entries of dst, and zero to the others. Where active
// constraints are redundant it chooses among the multipliers, and the variables' part is still exact.
func (s *System) Solve(ctx context.Context, dst, b []float64, transposed bool) error {
	return s.matrix.solve(ctx, dst, b, transposed)
}
