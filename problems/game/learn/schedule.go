package learn

import (
	"cmp"
	"fmt"
	"math"
)

// A Schedule is the step size Start·(1 + t/Span)^−Power, for t = 0, 1, 2, … A Span of zero means 1.
//
// Assumption 5 asks for a Power in (½, 1] of α, and in (0, 1] of β. A Power of zero is a constant step.
type Schedule struct{ Start, Power, Span float64 }

// defaultDecay is the default step size d, which stays near 1 for the first steps. A power in (½, 1]
// meets the Robbins-Monro conditions, Σd = ∞ and Σd² < ∞, under which the noise of the guesses
// averages out. One near ½ keeps late steps long.
var defaultDecay = Schedule{Start: 1, Power: 0.6, Span: 20}

// multiplierRate is the default step size of the multipliers, relative to d. It is below
// model.AugmentedWeight, the step that suits a primal problem solved exactly.
const multiplierRate = 2

func (s *Schedule) at(t int) float64 {
	return s.Start * math.Pow(1+float64(t)/cmp.Or(s.Span, 1), -s.Power)
}

func (s *Schedule) validate(name string) error {
	if s != nil && !(min(s.Start, s.Power, s.Span) >= 0 && max(s.Start, s.Power, s.Span) <= math.MaxFloat64) {
		return fmt.Errorf("the start, power and span of %s must be finite and not negative, but are %g, %g and %g", name, s.Start, s.Power, s.Span)
	}
	return nil
}

// stepSizes are those of one step.
type stepSizes struct{ action, multiplier float64 }

// sizes returns the step sizes of an agent that has taken t steps.
func (p *protocol) sizes(t int) stepSizes {
	d := defaultDecay.at(t)
	size := stepSizes{d, multiplierRate * d}
	if p.alpha != nil {
		size.action = p.alpha.at(t)
	}
	if p.beta != nil {
		size.multiplier = p.beta.at(t)
	}
	return size
}
