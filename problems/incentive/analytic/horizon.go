package analytic

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// The paper has no finite horizon. This file has what takes the place of eqs. 4 and 15 with one, and
// eqs. 11 and 12 then use at time t the chain of step t.

// backwardInduction returns V as [step][state] and Q as [step][state][action], over n steps:
//
//	Vₙ = 0,  Qₜ = R + γPVₜ₊₁,  Vₜ(s) = τ·log Σₐ exp(Qₜ(s,a)/τ)
func (a *agent) backwardInduction(rewards []float64) (v, q []float64, err error) {
	v, q = a.backFromTheEnd(rewards, func(_ int, q []float64) []float64 { return a.softValues(q, a.Temperature) })
	if math.IsNaN(0 * floats.Sum(v)) {
		return nil, nil, fmt.Errorf("the values of %s overflow: scale the rewards down", a.Name)
	}
	return v, q, nil
}

// inductionDerivative differentiates backwardInduction. Since ∂Vₜ/∂Qₜ is πₜ = softmax(Qₜ/τ), whatever τ′ is,
//
//	dVₙ = 0,  dQₜ = dR + γP·dVₜ₊₁,  dVₜ = Σₐ πₜ·dQₜ
//
// Unlike eq. 15, that needs no linear system.
func (r *response) inductionDerivative(dR []float64) (dQ []float64) {
	_, dQ = r.backFromTheEnd(dR, func(t int, dQ []float64) []float64 { return r.average(r.greedy[t*len(dQ):][:len(dQ)], dQ) })
	return dQ
}

// backFromTheEnd runs qₜ = rewards + γP·vₜ₊₁ and vₜ = value(t, qₜ), from vₙ = 0.
func (a *agent) backFromTheEnd(rewards []float64, value func(t int, q []float64) []float64) (v, q []float64) {
	values, tables := make([][]float64, a.horizon+1), make([][]float64, a.horizon)
	values[a.horizon] = make([]float64, a.states)
	for t := range slices.Backward(tables) {
		tables[t] = a.actionValues(rewards, values[t+1])
		values[t] = value(t, tables[t])
	}
	return slices.Concat(values[:a.horizon]...), slices.Concat(tables...)
}

// atStep returns the part of a table over steps and moves that holds at time t.
func (a *agent) atStep(table []float64, t int) []float64 {
	if a.horizon == 0 {
		return table
	}
	return table[t*len(a.target):][:len(a.target)]
}

// checkLength refuses sequences that go on after the followers' last step.
func (m *Model) checkLength(length int) error {
	if n := m.problem.Horizon; n > 0 && length-1 > n {
		return fmt.Errorf("a horizon of %d steps allows at most %d observations, not %d", n, n+1, length)
	}
	return nil
}
