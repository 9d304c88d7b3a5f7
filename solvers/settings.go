package solvers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Settings adjust a solve. Nil settings, and each zero field, mean the default.
type Settings struct {
	// Set confines the iterates of Minimize. The start is projected onto it.
	Set Set
	// Constraints must hold at the solution of Minimize.
	Constraints *Constraints
	// Method takes the steps of Minimize. The default is the interior-point
	// method if there are Derivatives, Adam if Sampled, and otherwise LBFGS.
	Method Method
	// Derivatives select the interior-point method, whose Set must be a box.
	// Constraints then need no Gradient.
	Derivatives *Derivatives
	// TestCurvature has a Method converge only at a local minimum, as the interior-point
	// method always does, and not at any stationary point. It does not apply if Sampled.
	TestCurvature bool
	// Sampled says that each call of the objective draws a new sample. The
	// result is then an average of iterates, judged by a statistical test.
	// Adam implies it.
	Sampled bool
	// GameMethod takes the steps of Equilibrium.
	GameMethod GameMethod
	// GameStepper, if not nil, takes them instead.
	GameStepper GameStepper

	// Tolerance bounds the residual of a converged result: 1e-9, or 1e-3 beyond
	// the sampling error if Sampled. Minimize and Equilibrium give the full tests.
	Tolerance float64
	// MaxIterations limits the steps from each start: 10,000, but 4,800 if Sampled,
	// 3,000 for the interior-point method, 2,000 for Newton and 200,000 for Extragradient.
	MaxIterations int
	// Progress is called at each start and after each step.
	Progress func(Progress)

	// Starts is the number of starting points, the given one included. Minimize
	// keeps the best run, and Equilibrium the first that converges. Both list what all reached.
	Starts int
	// Seed fixes the restarts and perturbations.
	Seed uint64
	// Restart turns x, in place, from a point of the unit cube into a start, which
	// is then projected. The points form a Latin hypercube, so they cover each axis
	// evenly. best is the lowest value so far, with which the region may shrink.
	// By default restarts span the set, and reach 3·max(1, |start|) from the
	// start where it is unbounded.
	Restart func(x []float64, best float64)
	// Distribute, if given, gets the runs from the starts, say from other machines. It is not used
	// together with Restart, which makes each start depend on the runs before it.
	Distribute Distributor
	// Score, if given, replaces the value of each run of Minimize. It lets
	// sampled runs be ranked on one common fresh sample.
	Score func(x []float64) (float64, error)
}

// Progress describes an iterate.
type Progress struct {
	Start     int       // the run, from 0
	Iteration int       // steps taken in this run
	X         []float64 // to be read during the call only
	Value     float64   // zero for a game
	Residual  float64
}

// checked returns a copy of the settings that is safe to complete with defaults.
func (s *Settings) checked(start []float64) (*Settings, error) {
	c := *cmp.Or(s, &Settings{})
	switch {
	case len(start) == 0:
		return nil, errors.New("solvers: the start is empty: give one number for each variable")
	case !allFinite(start):
		i := slices.IndexFunc(start, func(v float64) bool { return !isFinite(v) })
		return nil, fmt.Errorf("solvers: start[%d] is %g: it must be finite", i, start[i])
	case c.Tolerance < 0 || !isFinite(c.Tolerance):
		return nil, fmt.Errorf("solvers: Tolerance is %g: it must be positive and finite, or 0 for the default", c.Tolerance)
	case c.MaxIterations < 0 || c.Starts < 0:
		return nil, fmt.Errorf("solvers: MaxIterations is %d and Starts is %d: neither may be negative", c.MaxIterations, c.Starts)
	}
	return &c, nil
}
