package incentive

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/problems/incentive/internal/search"
	"github.com/gradus-go/gradus/solvers"
)

// searchProblem describes the problem to the search.
func (r *response) searchProblem() search.Problem {
	work, saturation := r.work(), r.saturation()
	return search.Problem{
		Types: r.types, Set: r.feasible(), Promise: r.promise(), Step: r.step(), Saturation: saturation, Work: work,
		Reach:        func(x []float64, k int, attained float64) float64 { return min(saturation, r.reach(x, k, attained)) },
		NewEvaluator: func() search.Evaluator { return r.newEvaluator(work) },
	}
}

func (m *model) feasible() solvers.Set {
	caps := make([]float64, len(m.Payments))
	for i, payment := range m.Payments {
		caps[i] = payment.Max
	}
	if m.Budget > 0 && !math.IsInf(m.Budget, 1) {
		return solvers.Budget{Caps: caps, Total: m.Budget}
	}
	return solvers.Box{Lower: []float64{0}, Upper: caps}
}

// reach returns the most that payment k can be beside the others of x. A Measure is never negative,
// so no x that costs more than a J that has been attained can be optimal.
func (m *model) reach(x []float64, k int, attained float64) float64 {
	most, others := m.Payments[k].Max, floats.Sum(x)-x[k]
	if m.Budget > 0 {
		most = min(most, m.Budget-others)
	}
	l1, l2 := m.Cost.L1, m.Cost.L2
	if _, bounded := m.Objective.(Measure); bounded && !math.IsInf(attained, 1) && l1+l2 > 0 {
		left := attained - l1*others - l2*(floats.Dot(x, x)-x[k]*x[k])
		if !(left > 0) {
			return 0
		}
		most = min(most, 2*left/(l1+math.Sqrt(l1*l1+4*l2*left))) // the root of l1·t + l2·t² = left
	}
	return most
}

// fewestSteps is the least that a payment is taken to be collected, in the two sizes that follow. Even a
// follower that looks no further than a step needs ten temperatures to be certain.
const fewestSteps = 10

// step returns a change of payment that moves a policy a little: collected at every step, it is worth two temperatures.
func (m *model) step() (step float64) {
	for _, f := range m.Followers {
		step += f.Prior * 2 * f.PolicyTemperature / max(fewestSteps, m.duration(f))
	}
	return step
}

// saturation returns a payment that outweighs the rewards of all time.
func (m *model) saturation() (size float64) {
	for _, f := range m.Followers {
		spread := max(f.Temperature, f.PolicyTemperature, mat.Max(f.Rewards)-mat.Min(f.Rewards))
		size = max(size, spread*max(fewestSteps, m.duration(f)))
	}
	return size
}

// promise returns for each payment γᵈ, where d is the fewest steps from a start to a state that it pays
// in. That is the most that a follower at the start makes of it. It is zero if no follower can get there.
func (m *model) promise() []float64 {
	// Followers who look no further than a step still wander, so a distant payment is never ruled out.
	const leastDiscount, leastPromise = 0.8, 1e-100
	discount, weights := leastDiscount, make([]float64, m.states)
	var queue []int
	for _, f := range m.Followers {
		discount = max(discount, f.Discount)
		for state, p := range f.Initial {
			if p > 0 && weights[state] == 0 {
				weights[state], queue = 1, append(queue, state)
			}
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, move := range m.moves[m.firstMove[queue[0]]:m.firstMove[queue[0]+1]] {
			if weights[move.Col] == 0 {
				weights[move.Col], queue = max(leastPromise, discount*weights[move.Row]), append(queue, move.Col)
			}
		}
	}
	promise := make([]float64, len(m.paid))
	for k, pairs := range m.paid {
		for _, pair := range pairs {
			promise[k] = max(promise[k], weights[pair/m.actions])
		}
	}
	return promise
}

// work estimates the time of an evaluation. The factors were fitted to grids and dense models, to within
// a factor of about two.
func (r *response) work() search.Work {
	const (
		newtonPasses       = 30   // over the transitions, in a Bellman solve with no horizon
		transitionsPerUnit = 20   // in one pass
		movesPerUnit       = 2000 // scoring a symbol takes a unit, and one more for so many moves
		mostUnitsPerSymbol = 10   // since beliefs in a very large model are sparse
		exactPerUnit       = 8    // sequences of the exact sum
	)
	types, passes := float64(r.types), newtonPasses
	if r.Horizon > 0 {
		passes = r.Horizon + r.chainSteps()
	}
	w := search.Work{Exact: math.Inf(1)}
	for _, transitions := range r.dynamics {
		w.Response += float64(len(transitions)) * float64(passes) / transitionsPerUnit
	}
	w.Sequence = types * float64(r.Observations) * min(1+float64(len(r.moves))/movesPerUnit, mostUnitsPerSymbol)
	if r.Samples > 0 {
		return w
	}
	if all := r.allLikelihoods(r.chains); all.Err() == nil {
		w.Exact = float64(all.Size()) / exactPerUnit
	}
	if r.checkSampling() != nil {
		w.Sequence = math.Inf(1)
	}
	return w
}
