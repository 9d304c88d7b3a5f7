package incentive

import (
	"fmt"
	"math"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/mdp"
)

// With a finite horizon, a follower has a policy for each step, and so a chain for each. The chain of
// step t carries it from observation t to observation t+1. Without one, a single step stands for all.

// A HorizonError reports a sequence that goes on after the followers have taken their last step.
type HorizonError struct {
	Sequence        int // counted from 0
	Length, Horizon int
}

func (e *HorizonError) Error() string {
	return fmt.Sprintf("sequence %d has %d observations, but a horizon of %d steps allows at most %d",
		e.Sequence+1, e.Length, e.Horizon, e.Horizon+1)
}

// planSteps returns the number of policies that each type has.
func (m *model) planSteps() int { return max(1, m.Horizon) }

// chainSteps returns the number of each type's chains that the observations depend on.
func (m *model) chainSteps() int { return max(1, min(m.Horizon, m.Observations-1)) }

// chainAfter returns the chain that follows observation t. Nothing depends on the move after the last
// observation, so any chain will do there.
func (m *model) chainAfter(t int) int { return min(t, m.chainSteps()-1) }

// planShape returns the shape of one type's action values and policies.
func (m *model) planShape() []int {
	if m.Horizon == 0 {
		return []int{m.states, m.actions}
	}
	return []int{m.Horizon, m.states, m.actions}
}

// duration returns Σ γᵗ over the horizon: what a follower makes of a reward of 1 at every step.
func (m *model) duration(f mdp.Follower) float64 {
	switch {
	case m.Horizon == 0:
		return 1 / (1 - f.Discount)
	case f.Discount == 1:
		return float64(m.Horizon)
	}
	return math.Expm1(float64(m.Horizon)*math.Log(f.Discount)) / (f.Discount - 1)
}

// checkPlans refuses work that holds so many tables over the types and the horizon, if they would not fit.
func (m *model) checkPlans(work string, tables float64) error {
	const chainCopies = 12 // the graph, the sampler and the engines each lay out the chains and their gradient
	if m.Horizon == 0 {
		return nil
	}
	plans := tables * float64(m.Horizon) * float64(m.states*m.actions)
	chains := chainCopies * float64(m.chainSteps()) * float64(len(m.moves))
	what := fmt.Sprintf("%s over a horizon of %d steps, with %d types and %d states,", work, m.Horizon, m.types, m.states)
	return limit.CheckMemory(what, 8*float64(m.types)*(plans+chains))
}

// respondOverHorizon is respondForever for a finite horizon.
func (r *response) respondOverHorizon(i int, transitions, mixing *ops.Sparse, paid *graph.Expr) answer {
	f, steps := r.Followers[i], r.chainSteps()
	q := r.backwardInduction(i, transitions, ops.Add(graph.FromMatrix(f.Rewards), paid))

	// The chains have a softmax of their own, so that as a rule no policy past the observations is computed.
	policy, observed := policyOf(q, f), ops.Reshape(policyOf(ops.Slice(q, 0, 0, steps), f), steps, -1)
	chains := ops.Transpose(ops.SparseMul(mixing, ops.Transpose(observed)))

	// What the type will collect from each state is vₜ = Σₐ πₜ·(x + γPvₜ₊₁).
	collected, _ := ops.Scan(func(v, policy *graph.Expr) (earlier, _ *graph.Expr) {
		return collect(policy, paid, transitions, v, f), nil
	}, graph.Zeros(r.states), reversed(policy))
	return answer{q, policy, ops.Reshape(chains, -1), collected}
}

// reversed returns x with its first axis in the opposite order.
func reversed(x *graph.Expr) *graph.Expr {
	if x.Err() != nil {
		return x
	}
	order := make([]int, x.Shape()[0])
	for k := range order {
		order[k] = len(order) - 1 - k
	}
	return ops.Gather(x, 0, order)
}

// validateHorizon refuses more observations than the followers have states to show.
func (p *Problem) validateHorizon() error {
	if p.Horizon > 0 && p.Observations-1 > p.Horizon {
		return fmt.Errorf("%d observations need a horizon of at least %d steps, not %d: the followers have no policy past it",
			p.Observations, p.Observations-1, p.Horizon)
	}
	return nil
}
