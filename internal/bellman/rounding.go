package bellman

import (
	"fmt"
	"log/slog"
	"math"

	"github.com/gradus-go/gradus/internal/kernel"
)

const (
	// harmlessError is the relative error of a gradient that passes without a
	// warning. Finite differences could not detect a smaller one.
	harmlessError = 1e-6

	// relativeError is that of Q, a sum of a reward and a few rounded values.
	relativeError = 4 * epsilon
)

// RoundingIsHarmless reports whether WarnOfRounding is sure to say nothing,
// given a bound on |Q|.
func RoundingIsHarmless(boundOnQ, discount, temperature float64) bool {
	return max(relativeError*boundOnQ/temperature, roundoff/(1-discount)) <= harmlessError
}

// WarnOfRounding logs a warning if float64 cannot give the gradient accurately.
// It follows Adjoint, and takes the solution q and the result of that. A Solver
// warns again only when the error has grown to another power of ten.
func (s *Solver) WarnOfRounding(q, adjoint []float64, temperature float64) {
	ofPolicy, ofSolve := policyError(q, adjoint, s.actions, temperature), roundoff*s.horizon()
	advice := "the discount is too near 1 for float64; lower it"
	if s.discount == 1 {
		advice = "the process takes too many steps to end for float64; lower the discount"
	}
	if ofPolicy > ofSolve {
		advice = hugeValuesAdvice
	}
	s.warn(max(ofPolicy, ofSolve), advice)
}

const hugeValuesAdvice = "the policy comes from differences of action values that are huge beside the temperature; " +
	"subtract a constant from all rewards, lower the discount or raise the temperature"

// A warner reports each power of ten of a relative error once.
type warner struct {
	warned float64 // the largest error that it has reported
}

func (w *warner) warn(estimate float64, advice string) {
	if !(estimate > max(harmlessError, w.warned)) {
		return
	}
	w.warned = math.Pow(10, math.Ceil(math.Log10(estimate)))
	slog.Warn(fmt.Sprintf("rounding in the soft Bellman equation may put the gradient off by up to %.3g%%: %s",
		100*min(1, w.warned), advice))
}

// horizon bounds ‖(I − γΠP)⁻¹‖∞, by which a solve magnifies rounding. With no
// discount it is the longest expected time to the end under s.policy.
func (s *Solver) horizon() float64 {
	if s.discount < 1 {
		return 1 / (1 - s.discount)
	}
	const roughly = 0.01 // a residual that leaves each time within 1%
	s.prepare(&s.forward)
	kernel.Map(kernel.Copy, s.linear.b, []float64{1}, nil, nil)
	if _, ok := s.linear.solve(roughly, roughly); !ok {
		return math.Inf(1)
	}
	return kernel.MaxAbs(s.linear.x)
}

// policyError estimates the relative error of the policy softmax(Q/τ), which is
// the rounding of Q over τ. It passes over the states that the adjoint does not
// reach, and those whose best action is beyond doubt.
func policyError(q, adjoint []float64, actions int, temperature float64) (worst float64) {
	// An action that trails by decisiveLead·τ has a probability below rounding.
	const decisiveLead = 37

	if relativeError*kernel.MaxAbs(q) <= harmlessError*temperature {
		return 0
	}
	for first := 0; first < len(q); first += actions {
		best, second := math.Inf(-1), math.Inf(-1)
		for _, v := range q[first:][:actions] {
			best, second = max(best, v), max(second, min(best, v))
		}
		rounding := relativeError * math.Abs(best)
		contested := best-second < decisiveLead*temperature+rounding
		if contested && kernel.MaxAbs(adjoint[first:][:actions]) > 0 {
			worst = max(worst, rounding/temperature)
		}
	}
	return worst
}
