package analytic

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"
)

// A response is one type's optimal behaviour. Tables over states and actions are row-major.
// With a horizon, each table holds one step after another.
type response struct {
	*agent

	v, q   []float64
	greedy []float64 // softmax(Q/τ), which is ∂V/∂Q
	policy []float64 // softmax(Q/τ′), by which the follower acts
	chain  []float64 // T, one entry for each move
	system *system   // of eq. 15, once it is needed
}

func (a *agent) respond(paid []float64) (*response, error) {
	rewards := mat.NewDense(a.states, a.actions, slices.Clone(paid))
	rewards.Add(rewards, a.Rewards) // eq. 1
	solve := a.stationaryValues
	if a.horizon > 0 {
		solve = a.backwardInduction
	}
	v, q, err := solve(rewards.RawMatrix().Data)
	if err != nil {
		return nil, err
	}
	r := &response{agent: a, v: v, q: q}
	r.greedy, r.policy = a.softmaxPolicy(r.q, a.Temperature), a.softmaxPolicy(r.q, a.PolicyTemperature)
	r.chain = a.markovChain(r.policy)
	return r, nil
}

// stationaryValues returns V* and Q* of eq. 4.
func (a *agent) stationaryValues(rewards []float64) (v, q []float64, err error) {
	if v, err = a.optimalValues(rewards, a.Temperature); err != nil {
		return nil, nil, err
	}
	return v, a.actionValues(rewards, v), nil
}

// actionValues returns Q = R + γPV. The paper's line after eq. 4 leaves out γ.
func (a *agent) actionValues(rewards, v []float64) []float64 {
	q := make([]float64, len(rewards))
	for _, t := range a.Transitions {
		q[t.State*a.actions+t.Action] += t.Probability * v[t.Next]
	}
	return floats.AddScaledTo(q, rewards, a.Discount, q)
}

// softValues is the right side of eq. 4: τ·log Σₐ exp(Q(s,a)/τ).
func (a *agent) softValues(q []float64, temperature float64) []float64 {
	v := make([]float64, 0, a.states)
	for row := range slices.Chunk(q, a.actions) {
		best, sum := floats.Max(row), 0.0
		for _, value := range row {
			sum += math.Exp((value - best) / temperature)
		}
		v = append(v, best+temperature*math.Log(sum))
	}
	return v
}

// optimalValues solves eq. 4 down to the rounding of each state's own terms. It sweeps for as long as
// that is cheap beside a factorisation, and goes on by Newton's method, which is soft policy iteration.
func (a *agent) optimalValues(rewards []float64, temperature float64) ([]float64, error) {
	const (
		newtonSteps  = 500   // policy iteration seldom needs more than a few dozen
		rounding     = 1e-15 // a few units in the last place
		nearRounding = 1e-13 // what a long sum may be left with
	)
	v, residual := make([]float64, a.states), math.Inf(1)
	for step := range a.states + newtonSteps {
		q := a.actionValues(rewards, v)
		change := a.softValues(q, temperature)
		floats.Sub(change, v)
		if math.IsNaN(0 * floats.Sum(change)) {
			return nil, fmt.Errorf("the values of %s overflow: scale the rewards down", a.Name)
		}
		// A state's own size is at most the largest, so the policy is not needed while that test fails.
		previous, newton := residual, step >= a.states
		residual = floats.Norm(change, math.Inf(1)) / (floats.Norm(v, math.Inf(1)) + temperature)
		if newton || residual <= rounding {
			policy := a.softmaxPolicy(q, temperature)
			residual = a.relativeResidual(change, v, policy, temperature)
			if newton {
				a.factorize(policy).solve(change)
			}
		}
		floats.Add(v, change)
		stalled := step > a.states && residual <= nearRounding && residual >= previous/2
		if residual <= rounding || stalled {
			return v, nil
		}
	}
	return nil, unsolvedError(residual)
}

// relativeResidual returns the largest ratio of a state's residual to the terms of its own equation,
// which are |V|, τ and the mean of |V| one step on.
func (a *agent) relativeResidual(residuals, v, policy []float64, temperature float64) (worst float64) {
	ahead := make([]float64, a.states)
	for _, t := range a.Transitions {
		ahead[t.State] += policy[t.State*a.actions+t.Action] * t.Probability * math.Abs(v[t.Next])
	}
	for s, r := range residuals {
		worst = max(worst, math.Abs(r)/(max(math.Abs(v[s]), ahead[s])+temperature))
	}
	return worst
}

// An unsolvedError is the relative residual of a solve that missed its tolerance.
type unsolvedError float64

func (e unsolvedError) Residual() float64 { return float64(e) }

func (e unsolvedError) Error() string {
	return fmt.Sprintf("the Bellman equation did not converge (residual %.3g): lower the discount", float64(e))
}

// softmaxPolicy is eq. 5: π(a|s) = exp(Q(s,a)/τ) / Σ exp(Q(s,·)/τ).
func (a *agent) softmaxPolicy(q []float64, temperature float64) []float64 {
	policy := slices.Clone(q)
	for row := range slices.Chunk(policy, a.actions) {
		best := floats.Max(row)
		for k, value := range row {
			row[k] = math.Exp((value - best) / temperature)
		}
		floats.Scale(1/floats.Sum(row), row)
	}
	return policy
}

// policyDerivative differentiates eq. 5: dπ(a|s) = π(a|s)·(dQ(s,a) − Σ π(·|s)·dQ(s,·))/τ′. That
// Jacobian is symmetric, so it also carries a gradient in π back to Q.
func (r *response) policyDerivative(dQ []float64) []float64 {
	dPolicy, means := make([]float64, len(dQ)), r.average(r.policy, dQ)
	for k, p := range r.policy {
		dPolicy[k] = p * (dQ[k] - means[k/r.actions]) / r.PolicyTemperature
	}
	return dPolicy
}

// actionValueDerivative solves eq. 15, dQ = dR + γP·Σₐ π·dQ, in which π is softmax(Q/τ) whatever τ′ is.
// Its unknown is dV = Σₐ π·dQ, for which it reads (I − γP_π)·dV = Σₐ π·dR.
func (r *response) actionValueDerivative(dR []float64) []float64 {
	if r.horizon > 0 {
		return r.inductionDerivative(dR)
	}
	if r.system == nil {
		r.system = r.factorize(r.greedy)
	}
	dV := r.average(r.greedy, dR)
	r.system.solve(dV)
	return r.actionValues(dR, dV)
}

// average returns Σₐ π(a|s)·table(s,a) for each state.
func (a *agent) average(policy, table []float64) []float64 {
	means := make([]float64, len(table)/a.actions)
	for s := range means {
		means[s] = floats.Dot(policy[s*a.actions:][:a.actions], table[s*a.actions:][:a.actions])
	}
	return means
}

// A system is I − γP_π in LU form, with a unit diagonal in U. Unlike mat.LU, it skips the zeros that a
// grid leaves at the ends of its rows.
//
// It comes from factorising the transpose, whose columns are diagonally dominant, so that pivoting
// exchanges no equations. An exchange would mix a state of huge value into one that never reaches it.
type system struct {
	lu         *mat.Dense
	pivots     []int
	first, end []int // of the rest of each row
}

func (a *agent) factorize(policy []float64) *system {
	n := a.states
	s := &system{lu: mat.NewDense(n, n, nil), pivots: make([]int, n)}
	for state := range n {
		s.lu.Set(state, state, 1)
	}
	for _, t := range a.Transitions {
		s.lu.RawRowView(t.Next)[t.State] -= a.Discount * policy[t.State*a.actions+t.Action] * t.Probability
	}
	lapack64.Getrf(s.lu.RawMatrix(), s.pivots) // never singular, since γ < 1
	for i := range n {
		for j := range i {
			below, above := s.lu.At(i, j), s.lu.At(j, i)
			s.lu.Set(i, j, above)
			s.lu.Set(j, i, below)
		}
	}
	for k := range n {
		row, first, end := s.lu.RawRowView(k), 0, n
		for first < k && row[first] == 0 {
			first++
		}
		for end > k+1 && row[end-1] == 0 {
			end--
		}
		s.first, s.end = append(s.first, first), append(s.end, end)
	}
	return s
}

// solve overwrites b with the solution.
func (s *system) solve(b []float64) {
	for k, first := range s.first {
		row := s.lu.RawRowView(k)
		b[k] = (b[k] - floats.Dot(row[first:k], b[first:k])) / row[k]
	}
	for k, end := range slices.Backward(s.end) {
		b[k] -= floats.Dot(s.lu.RawRowView(k)[k+1:end], b[k+1:end])
	}
	for k, pivot := range slices.Backward(s.pivots) {
		b[k], b[pivot] = b[pivot], b[k]
	}
}
