package gradcheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
)

// A Func is an objective. It returns its value at x and, unless grad is nil, stores its
// gradient there. Only [CheckHessian] asks for the gradient.
//
// An error or a non-finite value away from the point under test marks the edge of the domain:
// the check goes on with shorter or one-sided steps. An error that wraps [context.Canceled] or
// [context.DeadlineExceeded] stops it.
type Func = func(grad, x []float64) (float64, error)

// Settings tune a check and describe the problem, so that a diagnosis can use its names.
// A nil pointer, like the zero value of any field, means the default.
type Settings struct {
	// Tolerance is the relative error allowed. The default is 1e-5, which admits a claim rounded
	// to float32 or to six digits, and 1e-8 in Compare and CompareGradients.
	Tolerance float64
	// Absolute is an error allowed in every entry on top of that. The default is none.
	Absolute float64

	// Lower and Upper bound the points at which the function is evaluated.
	// Each is nil, one number for all entries, or one for each.
	Lower, Upper []float64

	// Shape gives the row-major dimensions of the vector under test.
	Shape []int
	// Blocks name consecutive runs of its entries, from the first.
	Blocks []Block
	// BlockShapes is nil if every block is a vector, and otherwise gives the row-major dimensions of each.
	BlockShapes [][]int
	// Constants name the problem's own numbers, such as "γ". A wrong factor is
	// recognised as ±c, ±1/c, ±(1−c) or ±1/(1−c).
	Constants map[string]float64
	// Terms name the summands of the objective. They are evaluated only after a failure.
	Terms map[string]Func

	// Budget is the number of evaluations to aim for; the default is 10,000. An entry takes about
	// 12. A problem too large for that is checked in random directions. The measurement under
	// way is always finished, and a few directions are always taken, so a small budget is overrun.
	Budget int
	// Seed fixes the random directions and the seeds given to a sampled estimator.
	Seed uint64

	// Draws is the number of estimates that CheckBias takes at first; the default is 1,000.
	Draws int
	// FalseAlarm is the chance that CheckBias fails an unbiased estimator; the default is 0.001.
	FalseAlarm float64

	// Context stops the check when it is done.
	Context context.Context
	// Progress is called before each evaluation, with the number made. An error stops the check.
	Progress func(evaluations int) error
}

// A Block is a named run of entries, such as one variable of several.
type Block struct {
	Name string
	Size int
}

const (
	claimTolerance = 1e-5 // admits a claim that was rounded to float32 or to six digits
	routeTolerance = 1e-8 // half the digits of a float64, which leaves room for inner solves

	defaultBudget     = 10_000 // evaluations: enough for about 800 entries, one by one
	defaultDraws      = 1000   // their mean has about 3% of the error of one estimate
	defaultFalseAlarm = 1e-3
)

// withDefaults returns a copy of s, which may be nil, with its defaults filled in.
func (s *Settings) withDefaults(tolerance float64) Settings {
	var c Settings
	if s != nil {
		c = *s
	}
	c.Tolerance = cmp.Or(c.Tolerance, tolerance)
	c.Budget = cmp.Or(c.Budget, defaultBudget)
	c.Draws = cmp.Or(c.Draws, defaultDraws)
	c.FalseAlarm = cmp.Or(c.FalseAlarm, defaultFalseAlarm)
	if c.Context == nil {
		c.Context = context.Background()
	}
	return c
}

// validate checks the settings for a vector of n entries.
func (s *Settings) validate(n int) error {
	switch {
	case n == 0:
		return errors.New("there are no entries to check")
	case !(s.Tolerance > 0 && s.Tolerance < 1):
		return fmt.Errorf("tolerance %g is not between 0 and 1", s.Tolerance)
	case !(s.Absolute >= 0 && finite(s.Absolute)):
		return fmt.Errorf("absolute tolerance %g is negative or not finite", s.Absolute)
	case s.Budget < 0:
		return fmt.Errorf("budget %d is negative", s.Budget)
	case s.Draws < minDraws:
		return fmt.Errorf("%d draws are too few: take at least %d", s.Draws, minDraws)
	case !(s.FalseAlarm > 0 && s.FalseAlarm < 1):
		return fmt.Errorf("false-alarm rate %g is not between 0 and 1", s.FalseAlarm)
	}
	for name, term := range s.Terms {
		if term == nil {
			return fmt.Errorf("term %q is nil", name)
		}
	}
	return s.layout().validate(n)
}

// validatePoint checks that x is finite and within the bounds.
func (s *Settings) validatePoint(x []float64) error {
	if len(x) == 0 {
		return errors.New("x has no entries")
	}
	for _, bound := range [][]float64{s.Lower, s.Upper} {
		if len(bound) > 1 && len(bound) != len(x) {
			return fmt.Errorf("there are %d bounds for %d entries: give one, or one for each", len(bound), len(x))
		}
	}
	for i, v := range x {
		if !finite(v) {
			return fmt.Errorf("x[%d] is %g: choose a finite point", i, v)
		}
		if lower, upper := s.bounds(i); !(lower <= v && v <= upper) {
			return fmt.Errorf("x[%d] = %g lies outside its bounds [%g, %g]", i, v, lower, upper)
		}
	}
	return nil
}

func (s *Settings) bounds(i int) (lower, upper float64) {
	lower, upper = math.Inf(-1), math.Inf(1)
	if len(s.Lower) > 0 {
		lower = s.Lower[i%len(s.Lower)]
	}
	if len(s.Upper) > 0 {
		upper = s.Upper[i%len(s.Upper)]
	}
	return lower, upper
}

func (s *Settings) layout() layout { return layout{s.Shape, s.Blocks, s.BlockShapes} }

func (s *Settings) random() *rand.Rand { return rand.New(rand.NewPCG(s.Seed, 0x67726164)) }

// interrupted returns the reason to stop after the given number of evaluations, if there is one.
func (s *Settings) interrupted(evaluations int) error {
	if err := s.Context.Err(); err != nil || s.Progress == nil {
		return err
	}
	return s.Progress(evaluations)
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// maxNorm returns the largest magnitude among the finite values.
func maxNorm(values []float64) float64 {
	var largest float64
	for _, v := range values {
		if finite(v) {
			largest = max(largest, math.Abs(v))
		}
	}
	return largest
}
