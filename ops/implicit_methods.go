package ops

import (
	"cmp"
	"errors"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/solvers"
)

// An innerMethod returns z, followed by any multipliers, and the tolerance to which they solve the conditions.
type innerMethod func(start []float64) (w []float64, tolerance float64, err error)

// The limits on the steps of each method, unless the settings give one. They are lower than the solvers' own, since an
// outer line search may meet many problems that have no solution, and Newton's methods succeed in tens of steps if at all.
const (
	newtonSteps     = 300
	firstOrderSteps = 20_000
)

// asGuess leaves all the work to the active-set method. From a fair start, and on most linear
// problems from any, that takes a few factorisations where a path takes tens.
func asGuess(start []float64) ([]float64, float64, error) { return start, 0, nil }

// rootMethods begins with the damped least-squares steps of SparseNewton, which ask nothing of the equations' order or signs.
func (s *workspace) rootMethods() []innerMethod {
	if s.w.Size() > fewUnknowns {
		return []innerMethod{s.gameMethod(solvers.SparseNewton), asGuess}
	}
	return []innerMethod{s.gameMethod(solvers.SparseNewton), s.gameMethod(solvers.LocalNewton), asGuess}
}

// equilibriumMethods begins, where that is cheap, with the method that prefers a stable equilibrium.
func (s *workspace) equilibriumMethods() []innerMethod {
	if s.w.Size() > fewUnknowns {
		return []innerMethod{asGuess, s.gameMethod(solvers.SparseNewton), s.gameMethod(0)}
	}
	return []innerMethod{s.gameMethod(solvers.Newton), s.gameMethod(solvers.SparseNewton)}
}

// minimumMethods begins with the interior-point method, which descends, unless the Hessian is sparse only with auxiliaries.
func (s *workspace) minimumMethods() []innerMethod {
	if s.system.Jacobian.Auxiliary > 0 {
		return []innerMethod{asGuess, s.gameMethod(solvers.SparseNewton), s.minimiser(false)}
	}
	return []innerMethod{s.minimiser(true), s.minimiser(false)}
}

// solverSettings returns the settings of a method that takes so many steps by default.
func (s *workspace) solverSettings(steps int) *solvers.Settings {
	const defaultTolerance = 1e-9 // the solvers' own
	return &solvers.Settings{Tolerance: cmp.Or(s.settings.Tolerance, defaultTolerance), MaxIterations: cmp.Or(s.settings.MaxIterations, steps)}
}

func outcome(r *solvers.Result, err error, settings *solvers.Settings) ([]float64, float64, error) {
	if err != nil {
		return nil, 0, err
	}
	return slices.Concat(r.X, r.Multipliers), settings.Tolerance, nil
}

// ofZ returns e as a function of z.
func (s *workspace) ofZ(e *graph.Expr) func(dst, z []float64) error {
	return func(dst, z []float64) error { return s.evaluate(dst, e, []*graph.Expr{s.z}, z) }
}

func (s *workspace) solverConstraints() *solvers.Constraints {
	if s.lambda.Size() == 0 {
		return nil
	}
	return &solvers.Constraints{
		Count: s.lambda.Size(), Equalities: s.equalities, Values: s.ofZ(s.constraints),
		Gradient: func(dst, z, lambda []float64) error {
			return s.evaluate(dst, s.force, []*graph.Expr{s.z, s.lambda}, z, lambda)
		},
	}
}

// gameMethod solves the conditions as those of a game. The method 0 is the solvers' choice for its size.
func (s *workspace) gameMethod(method solvers.GameMethod) innerMethod {
	return func(start []float64) ([]float64, float64, error) {
		j := s.system.Jacobian
		game := solvers.Game{
			Gradient: s.ofZ(s.field), Set: s.bounds, Constraints: s.solverConstraints(),
			Sparse: &solvers.GameJacobian{
				Rows: j.Rows, Cols: j.Cols, Auxiliary: j.Auxiliary,
				Values: func(dst, z, lambda []float64) error { return j.Values(dst, slices.Concat(z, lambda)) },
			},
		}
		settings := s.solverSettings(newtonSteps)
		if method == 0 {
			settings = s.solverSettings(firstOrderSteps)
		}
		settings.GameMethod = method
		r, err := solvers.Equilibrium(s.settings.Context, game, start, settings)
		return outcome(r, err, settings)
	}
}

// minimiser returns the interior-point method, or L-BFGS on an augmented Lagrangian.
func (s *workspace) minimiser(interiorPoint bool) innerMethod {
	return func(start []float64) ([]float64, float64, error) {
		settings := s.solverSettings(firstOrderSteps)
		if interiorPoint {
			settings = s.solverSettings(newtonSteps)
			settings.Derivatives = s.derivatives()
		}
		settings.Set, settings.Constraints, settings.TestCurvature = s.bounds, s.solverConstraints(), true
		value, gradient := make([]float64, 1), s.ofZ(s.field)
		r, err := solvers.Minimize(s.settings.Context, func(grad, z []float64) (float64, error) {
			err := s.ofZ(s.objective)(value, z)
			if err == nil && grad != nil {
				err = gradient(grad, z)
			}
			return value[0], err
		}, start, settings)
		return outcome(r, err, settings)
	}
}

// derivatives reads the Lagrangian's Hessian and the constraints' Jacobian off ∂T/∂w, which must have no auxiliaries.
func (s *workspace) derivatives() *solvers.Derivatives {
	const maxWork = 1e9 // tens of steps at this cost take as long as a slow solve by L-BFGS
	j, n, d := s.system.Jacobian, s.z.Size(), &solvers.Derivatives{MaxWork: maxWork}
	var inHessian, inJacobian []int
	for k, row := range j.Rows {
		switch column := j.Cols[k]; {
		case row >= n && column < n:
			inJacobian, d.JacobianRows, d.JacobianCols = append(inJacobian, k), append(d.JacobianRows, row-n), append(d.JacobianCols, column)
		case row < n && column <= row:
			inHessian, d.HessianRows, d.HessianCols = append(inHessian, k), append(d.HessianRows, row), append(d.HessianCols, column)
		}
	}
	entries, noMultipliers := make([]float64, len(j.Rows)), make([]float64, s.lambda.Size())
	// add adds a multiple of some entries to dst. A step can do without one that is not finite, as |z|^1.5 has at zero.
	add := func(dst []float64, multiple float64, chosen []int, z, lambda []float64) error {
		err := j.Values(entries, slices.Concat(z, lambda))
		for at, k := range chosen {
			if v := entries[k]; v-v == 0 {
				dst[at] += multiple * v
			}
		}
		if errors.As(err, new(*graph.NonFiniteError)) {
			return nil
		}
		return err
	}
	d.Jacobian = func(dst, z []float64) error { return add(dst, -1, inJacobian, z, noMultipliers) }
	d.Hessian = func(dst, z []float64, weight float64, lambda []float64) error {
		if weight == 0 {
			return cmp.Or(add(dst, 1, inHessian, z, lambda), add(dst, -1, inHessian, z, noMultipliers))
		}
		return add(dst, weight, inHessian, z, floats.ScaleTo(make([]float64, len(lambda)), 1/weight, lambda))
	}
	return d
}
