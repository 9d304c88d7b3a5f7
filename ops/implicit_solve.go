package ops

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops/internal/activeset"
	"github.com/gradus-go/gradus/ops/structure"
	"github.com/gradus-go/gradus/solvers"
)

// A solutionKind holds all that tells Root, Minimize and Equilibrium apart once their conditions are stated.
type solutionKind struct {
	name, noun string
	// methods lists the ways to find the solution, in the order in which they are tried.
	methods  func(s *workspace) []innerMethod
	singular string // what a singular system means, and its remedy
}

var (
	rootKind = &solutionKind{
		"Root", "root", (*workspace).rootMethods,
		"the Jacobian is singular at the root, which so has no derivative: %w; remove a redundant equation or unknown",
	}
	minimumKind = &solutionKind{
		"Minimize", "minimum", (*workspace).minimumMethods,
		"the minimiser is not locally unique, or the function is flat to second order there: %w; add a small quadratic term",
	}
	equilibriumKind = &solutionKind{
		"Equilibrium", "equilibrium", (*workspace).equilibriumMethods,
		"the equilibrium is not locally unique, or its conditions are singular: %w; make each cost strictly convex in its player's variables",
	}
)

// A workspace holds the compiled functions of an implicit, and its linear system. It serves one run at a time.
type workspace struct {
	*implicit
	system   *activeset.System
	programs map[*graph.Expr]*graph.Program // compiled when a method first needs them

	values     [][]float64 // of the parameters
	linearised []float64   // the w and the sides for which the system is ready; empty if it is not
	bounds     solvers.Box // of z
}

const (
	// fewUnknowns is the most for which a dense Jacobian is cheap, so that sums need no variables of their own.
	fewUnknowns = 200
	// maxPasses bounds the passes through the graph for one Jacobian. A problem that needs more is dense and large.
	maxPasses = 3000
)

func newWorkspace(op *implicit) (s *workspace, err error) {
	s = &workspace{implicit: op, programs: map[*graph.Expr]*graph.Program{}, values: make([][]float64, len(op.params))}
	j := new(structure.BorderedJacobian)
	if op.w.Size() <= fewUnknowns {
		j.Rows, j.Cols, j.Values, err = structure.PlanJacobian(op.operator, op.w, false).Compile(op.params...)
	} else {
		j, err = structure.CompileBordered(op.operator, op.w, maxPasses, op.params...)
	}
	if err != nil {
		return nil, err
	}
	entries := j.Values
	j.Values = func(dst []float64, at ...[]float64) error { return entries(dst, slices.Concat(at, s.values)...) }
	s.system = activeset.New(activeset.Problem{
		Variables: op.z.Size(), Multipliers: op.lambda.Size(), Jacobian: j, Owners: op.owners,
		Operator: func(dst, w []float64) error { return s.evaluate(dst, op.operator, []*graph.Expr{op.w}, w) },
	})
	return s, nil
}

func (s *workspace) setParameters(values [][]float64) {
	for i, v := range values {
		if !slices.Equal(v, s.values[i]) {
			s.linearised = s.linearised[:0]
		}
		s.values[i] = append(s.values[i][:0], v...)
	}
}

// evaluate writes e, given the values of the variables that it has beside the parameters.
func (s *workspace) evaluate(dst []float64, e *graph.Expr, variables []*graph.Expr, at ...[]float64) error {
	if s.programs[e] == nil {
		program, err := graph.Compile(slices.Concat(variables, s.params), []*graph.Expr{e})
		if err != nil {
			return err
		}
		s.programs[e] = program
	}
	results, err := s.programs[e].Run(slices.Concat(at, s.values)...)
	if len(results) > 0 {
		copy(dst, results[0])
	}
	return err
}

// linearise makes the system ready for solves at a solution, unless it already is.
func (s *workspace) linearise(w, sides []float64) error {
	if len(s.linearised) > 0 && slices.Equal(s.linearised[:len(w)], w) && slices.Equal(s.linearised[len(w):], sides) {
		return nil
	}
	s.linearised = s.linearised[:0]
	if err := s.system.Linearise(s.settings.Context, w, sides); err != nil {
		return err
	}
	s.linearised = slices.Concat(w, sides)
	return nil
}

// solve writes the solution and its sides. It tries each method in turn, and refines what that finds.
func (s *workspace) solve(w, sides, start, lower, upper []float64) error {
	s.linearised, s.bounds = s.linearised[:0], solvers.Box{Lower: lower, Upper: upper}
	start = slices.Clone(start)
	if err := s.bounds.Project(start); err != nil {
		return err
	}
	ctx, multipliers := s.settings.Context, s.lambda.Size()
	box := activeset.Box{
		Lower: slices.Concat(lower, make([]float64, multipliers-s.equalities), slices.Repeat([]float64{math.Inf(-1)}, s.equalities)),
		Upper: slices.Concat(upper, slices.Repeat([]float64{math.Inf(1)}, multipliers)),
	}
	var unsolved, irregular error // the first of each
	for _, method := range s.kind.methods(s) {
		found, tolerance, err := method(start)
		if err == nil {
			clear(w[copy(w, found):])
			if err = s.system.Refine(ctx, w, sides, box, tolerance); err == nil {
				s.linearised = slices.Concat(w, sides)
				return nil
			}
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case found == nil:
			unsolved = cmp.Or(unsolved, fmt.Errorf("no %s was found from this start: %w", s.kind.noun, err))
		case tolerance > 0 && errors.As(err, new(*activeset.SingularError)):
			return s.explain(err)
		case tolerance > 0: // Otherwise the point was only a guess, and its failure says nothing.
			irregular = cmp.Or(irregular, s.explain(err))
		}
	}
	return cmp.Or(irregular, unsolved)
}

// explain says what it means that a solver's result could not be refined.
func (s *workspace) explain(err error) error {
	switch isSaddle := errors.As(err, new(*activeset.CurvatureError)); {
	case isSaddle && s.objective != nil:
		return errors.New("the point that was found is stationary but is no minimum: start elsewhere")
	case isSaddle:
		return fmt.Errorf("the point that was found is stationary but is no equilibrium, since %w there: start elsewhere", err)
	case errors.As(err, new(*activeset.SingularError)):
		return fmt.Errorf(s.kind.singular, err)
	}
	return fmt.Errorf("the %s could not be refined: %w", s.kind.noun, err)
}
