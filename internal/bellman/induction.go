package bellman

import (
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
)

// Induction solves the soft Bellman equation over a finite horizon of n steps, by backward induction:
//
//	Vₙ = 0,  Qₜ = R + γPVₜ₊₁,  Vₜ(s) = τ log Σₐ exp(Qₜ(s,a)/τ).
//
// A table over time is laid out [step][state][action], and its length gives n. An Induction holds
// scratch space for one goroutine, and no call depends on an earlier one.
type Induction struct {
	transitions, arrivals kernel.CSR // γP and its transpose
	actions               int
	temperature           float64

	policy, adjoint []float64 // by state and action
	value, logTotal []float64 // by state

	warner
}

// NewInduction prepares for the process whose transitions from the pair (s, a) are row s*actions+a
// of p, with a discount γ in [0, 1] and a temperature τ > 0.
func NewInduction(p kernel.CSR, actions int, discount, temperature float64) *Induction {
	p.Values = slices.Clone(p.Values)
	for k := range p.Values {
		p.Values[k] *= discount
	}
	arrivals, _ := p.Transpose()
	return &Induction{
		transitions: p, arrivals: arrivals, actions: actions, temperature: temperature,
		policy: make([]float64, p.Rows), adjoint: make([]float64, p.Rows),
		value: make([]float64, p.Cols), logTotal: make([]float64, p.Cols),
	}
}

// Solve sets q, a table over time, to the action values for the rewards of one step.
func (s *Induction) Solve(q, reward []float64) {
	clear(s.value)
	for end := len(q); end > 0; end -= len(reward) {
		now := q[end-len(reward) : end]
		s.transitions.MulVec(now, s.value)
		kernel.Axpy(now, 1, reward)
		softmax(s.policy, s.value, s.logTotal, now, s.actions, s.temperature)
		kernel.Axpy(s.value, s.temperature, s.logTotal)
	}
}

// Adjoint sets dst to the gradient in R of a function whose gradient in the solution q is g. That is
// Σₜ λₜ, where λ runs forward in time with Πₜ averaging over softmax(Qₜ/τ):
//
//	λ₀ = g₀,  λₜ = gₜ + γΠₜᵀPᵀλₜ₋₁.
func (s *Induction) Adjoint(dst, q, g []float64) {
	pairs := len(dst)
	copy(s.adjoint, g)
	copy(dst, g)
	for first := pairs; first < len(q); first += pairs {
		softmax(s.policy, s.value, s.logTotal, q[first:][:pairs], s.actions, s.temperature)
		s.spread(s.adjoint, s.adjoint, s.policy)
		kernel.Axpy(s.adjoint, 1, g[first:][:pairs])
		kernel.Axpy(dst, 1, s.adjoint)
	}
}

// spread sets dst to γΠᵀPᵀ·weights: it carries weights on pairs one step on, under the next step's policy.
func (s *Induction) spread(dst, weights, policy []float64) {
	s.arrivals.MulVec(s.value, weights)
	for state, arrived := range s.value {
		for k := state * s.actions; k < (state+1)*s.actions; k++ {
			dst[k] = arrived * policy[k]
		}
	}
}

// WarnOfRounding logs a warning if float64 cannot give the policies softmax(q/τ′) accurately in the states
// that they reach from the initial distribution. It warns again only when the error has grown.
func (s *Induction) WarnOfRounding(q, initial []float64, policyTemperature float64) {
	visits, worst := s.adjoint, 0.0
	for step, now := range slices.Collect(slices.Chunk(q, len(visits))) {
		softmax(s.policy, s.value, s.logTotal, now, s.actions, policyTemperature)
		if step > 0 {
			s.spread(visits, visits, s.policy)
		} else {
			for k, p := range s.policy {
				visits[k] = p * initial[k/s.actions]
			}
		}
		worst = max(worst, policyError(now, visits, s.actions, min(s.temperature, policyTemperature)))
	}
	s.warn(worst, hugeValuesAdvice)
}
