package solvers

import (
	"cmp"
	"errors"
	"fmt"
)

// ErrNotConverged is wrapped by the error of a solve that ended, uncancelled, short of its tolerance.
var ErrNotConverged = errors.New("not converged")

// A Result is the best point that a solve found.
type Result struct {
	X           []float64
	Value       float64   // the objective or its Score at X; zero for a game
	Multipliers []float64 // one for each constraint: λ ≥ 0, and then ν of either sign for the equalities
	// Residual is the KKT residual: the largest magnitude in x − P(x − ∇f − Jgᵀλ)
	// and min(λ, −g) and h, where P projects onto the set.
	Residual float64
	Status   Status

	Start       int // the run that found X, from 0
	Iterations  int // steps of that run
	Evaluations int // calls of the objective or pseudo-gradient, over all runs

	// Optima lists the distinct points at which runs converged, the lowest first. It is nil for a single start.
	Optima []Optimum
	// Receding lists the variables that have no best value: the objective is within the tolerance of its
	// limit, but falls for ever as they grow in magnitude. Only a solve that tests curvature looks for them.
	Receding []int

	cause error // what lies behind the status, if that is known
}

// An Optimum is a point at which one run or more converged.
type Optimum struct {
	X     []float64
	Value float64
	Runs  int
}

// Status says why a solve ended.
type Status int

// The ways in which a solve ends. Only Converged comes with a nil error.
const (
	Converged      Status = iota + 1 // the tolerance was met
	IterationLimit                   // MaxIterations steps were taken
	Stalled                          // steps no longer make progress
	Diverged                         // the iterates or the value ran off to infinity
	Infeasible                       // no point that meets the constraints was found
	Canceled                         // the context ended
	TimeLimit                        // the time allowed has passed; solvers report Canceled, and it is for whoever set the deadline to say this
)

// running is the status of a solve that has not ended.
const running Status = 0

var statusText = map[Status]struct{ name, remedy string }{
	Converged:      {name: "converged"},
	IterationLimit: {"iteration limit", "allow more iterations, or go on from the best point"},
	Stalled:        {"stalled", "check the gradient, and smooth any kink or loosen the tolerance"},
	Diverged:       {"diverged", "the problem may be unbounded: confine the variables, or shorten a fixed step"},
	Infeasible:     {"infeasible", "check that the constraints can hold together, or start where they do"},
	Canceled:       {name: "canceled"},
	TimeLimit:      {"time limit", "allow more time, or go on from the best point"},
}

// String returns the status in lower-case words.
func (s Status) String() string {
	if text, ok := statusText[s]; ok {
		return text.name
	}
	return fmt.Sprintf("Status(%d)", int(s))
}

// A diagnosis is a cause that explains a status better than its usual remedy does.
type diagnosis string

func (d diagnosis) Error() string { return string(d) }

// shortfall is the error of a run that ended short of its tolerance.
func (r *Result) shortfall(cause error) error {
	err := fmt.Errorf("solvers: %w (%v) after %d iterations, with residual %.3g", ErrNotConverged, r.Status, r.Iterations, r.Residual)
	switch cause = cmp.Or(cause, r.cause); {
	case errors.As(cause, new(diagnosis)):
		return fmt.Errorf("%w: %w", err, cause)
	case cause != nil:
		return fmt.Errorf("%w: %s; the last step met: %w", err, statusText[r.Status].remedy, cause)
	}
	return fmt.Errorf("%w: %s", err, statusText[r.Status].remedy)
}
