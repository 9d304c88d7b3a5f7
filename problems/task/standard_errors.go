package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/combin"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/internal/graphfunc"
	"github.com/gradus-go/gradus/problems/scenario"
	"github.com/gradus-go/gradus/problems/task/internal/covariance"
)

// maxWithErrors is the most variables that get standard errors. The work is dense, and grows as their cube.
const maxWithErrors = 2000

// CanEstimateErrors returns the reason why no solution of t could have standard errors, or else nil.
func CanEstimateErrors(t Task) error {
	script, ok := t.(*Script)
	if !ok || script.Scenario.Script.Game != nil {
		return errors.New("--errors needs a .star script whose objective is a negative log-likelihood")
	}
	n := script.Scenario.Script.X.Size()
	if n > maxWithErrors {
		return fmt.Errorf("--errors inverts a dense Hessian, and takes up to %d variables, but the script has %d", maxWithErrors, n)
	}
	const matrices = 10 // of n × n, that are alive at once
	return limit.CheckMemory("the standard errors", matrices*8*float64(n*n))
}

// EstimateErrors sets the StandardErrors of a solution of t. It takes the objective as a negative log-likelihood,
// and gives the square roots of the diagonal of the inverse Hessian, along any active constraints.
//
// A variable on a bound gets NaN, and one that a singular Hessian leaves undetermined gets +∞. All get
// NaN where the point is no smooth minimum. Each of these adds to the Warnings, and is no error.
func (s *Solution) EstimateErrors(ctx context.Context, t Task) error {
	if err := CanEstimateErrors(t); err != nil {
		return err
	}
	script := t.(*Script).Scenario.Script
	if len(s.X) != script.X.Size() {
		return fmt.Errorf("the solution has %d entries, but the script has %d variables", len(s.X), script.X.Size())
	}
	point, binding, err := s.localModel(ctx, script)
	if err == nil {
		s.StandardErrors, err = point.StandardErrors()
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		s.StandardErrors = slices.Repeat([]float64{math.NaN()}, len(s.X))
		s.Warnings = append(s.Warnings, fmt.Sprint("there are no standard errors: ", err))
		return nil
	}

	var onBound, undetermined []string
	for i, held := range point.Held {
		if lower, upper := boundsOf(script, i); held && lower < upper {
			s.StandardErrors[i], onBound = math.NaN(), append(onBound, s.EntryName(i))
		} else if math.IsInf(s.StandardErrors[i], 0) {
			undetermined = append(undetermined, s.EntryName(i))
		}
	}
	s.warnOf(onBound, "a bound is active on %s: there a standard error has no meaning, and the others take the bound as known")
	s.warnOf(binding, "the standard errors take as equalities the constraints that are active: %s")
	s.warnOf(undetermined, "the Hessian is singular: the objective does not determine %s to second order")
	return nil
}

// EntryName returns how a script would write entry i of X, as in x[4] or loadings[1,0].
func (s *Solution) EntryName(i int) string {
	for _, v := range s.Variables {
		within := i - v.Offset
		if within < 0 || within >= graph.Shape(v.Shape).Size() {
			continue
		}
		if len(v.Shape) == 0 {
			return v.Name
		}
		return v.Name + strings.ReplaceAll(fmt.Sprint(combin.SubFor(nil, within, v.Shape)), " ", ",")
	}
	return fmt.Sprintf("x[%d]", i)
}

// warnOf adds a warning that lists the first of some names, unless there are none.
func (s *Solution) warnOf(names []string, format string) {
	const named = 8
	if len(names) > named {
		names = append(names[:named], fmt.Sprintf("and %d more", len(names)-named))
	}
	if len(names) > 0 {
		s.Warnings = append(s.Warnings, fmt.Sprintf(format, strings.Join(names, ", ")))
	}
}

func boundsOf(script *scenario.Script, i int) (lower, upper float64) {
	return boundAt(script.Bounds.Lower, i, math.Inf(-1)), boundAt(script.Bounds.Upper, i, math.Inf(1))
}

// localModel returns the derivatives of the Lagrangian at the solution, with the constraints that hold it there.
// It also names the inequalities among those.
func (s *Solution) localModel(ctx context.Context, script *scenario.Script) (p *covariance.Point, binding []string, err error) {
	x, lagrangian := script.X, script.Objective
	var g *graph.Expr
	multipliers := slices.Concat(s.Multipliers, s.EqualityMultipliers)
	if len(multipliers) > 0 {
		g = graphfunc.Flatten(slices.Concat(script.Constraints, script.Equalities))
		lagrangian = ops.Add(lagrangian, ops.Sum(ops.Mul(graph.Const(multipliers), g)))
	}
	p = &covariance.Point{X: s.X, Gradient: make([]float64, len(s.X)), Held: make([]bool, len(s.X))}
	gradient, err := graph.Objective(lagrangian, x)
	if err != nil {
		return nil, nil, err
	}
	if _, err := gradient(p.Gradient, s.X); err != nil {
		return nil, nil, err
	}
	if p.HessianAt, err = hessianWithinBounds(ctx, lagrangian, script); err != nil {
		return nil, nil, err
	}
	if p.Hessian, err = p.HessianAt(s.X); err != nil {
		return nil, nil, err
	}
	for i, v := range s.X {
		lower, upper := boundsOf(script, i)
		slope, curvature := p.Gradient[i], p.Hessian.At(i, i)
		p.Held[i] = isActive(v-lower, slope, curvature, v) || isActive(upper-v, -slope, curvature, v)
	}
	if g != nil {
		binding, err = s.addNormals(ctx, p, g, x)
	}
	return p, binding, err
}

// hessianWithinBounds compiles the Hessian of f, as a function that first moves its point within the script's bounds.
func hessianWithinBounds(ctx context.Context, f *graph.Expr, script *scenario.Script) (func([]float64) (*mat.SymDense, error), error) {
	v := graph.Var("direction", script.X.Shape()...)
	product, err := graphfunc.Values(graph.HVP(f, script.X, v), script.X, v)
	return func(x []float64) (*mat.SymDense, error) {
		x, n := slices.Clone(x), len(x)
		if err := script.Bounds.Project(x); err != nil {
			return nil, err
		}
		unit, rows := make([]float64, n), make([]float64, n*n)
		for i := range unit {
			clear(unit)
			unit[i] = 1
			if err := cmp.Or(ctx.Err(), product(rows[i*n:(i+1)*n], x, unit)); err != nil {
				return nil, err
			}
		}
		return mat.NewSymDense(n, rows), nil
	}, err
}

// addNormals gives the point the gradients of the active elements of g, which lists the inequalities
// and then the equalities. It returns the positions of the inequalities among them.
func (s *Solution) addNormals(ctx context.Context, p *covariance.Point, g, x *graph.Expr) (binding []string, err error) {
	constraints, err := graphfunc.Constraints(x, []*graph.Expr{g})
	if err != nil {
		return nil, err
	}
	values, unit := make([]float64, g.Size()), make([]float64, g.Size())
	if err := constraints.Values(values, s.X); err != nil {
		return nil, err
	}
	for j, value := range values {
		isInequality := j < len(s.Multipliers)
		if isInequality && value < 0 && s.Multipliers[j] == 0 {
			continue
		}
		normal := make([]float64, len(s.X))
		unit[j] = 1
		if err := cmp.Or(ctx.Err(), constraints.Gradient(normal, s.X, unit)); err != nil {
			return nil, err
		}
		unit[j] = 0
		if isInequality {
			if !isActiveAlong(p, normal, value, s.Multipliers[j]) {
				continue
			}
			binding = append(binding, fmt.Sprintf("[%d]", j))
		}
		p.Normals = append(p.Normals, normal)
	}
	return binding, nil
}

// isActiveAlong is isActive for an inequality with the given gradient, value and multiplier.
func isActiveAlong(p *covariance.Point, normal []float64, value, multiplier float64) bool {
	length := floats.Norm(normal, 2)
	along := mat.NewVecDense(len(normal), floats.ScaleTo(make([]float64, len(normal)), 1/length, normal))
	position := floats.Dot(along.RawVector().Data, p.X)
	isNear := -value <= nearBound*(1+math.Abs(position))*length // spares most constraints the product with the Hessian
	return length > 0 && isNear && isActive(-value/length, multiplier*length, mat.Inner(along, p.Hessian, along), position)
}

// nearBound is the relative distance from a constraint at which the interior-point method may stop. That
// is the root of its last barrier weight, where the multiplier is zero too.
const nearBound = 1e-4

// isActive reports whether a constraint at some distance from a position holds it there. The objective falls
// towards the constraint with the given slope and curvature. The constraint is active if the point is on it,
// or is near it and a Newton step would go at least half way there.
func isActive(distance, slope, curvature, position float64) bool {
	isNear := distance <= nearBound*(1+math.Abs(position))
	return distance <= 0 || isNear && slope > 0 && 2*slope >= distance*curvature
}
