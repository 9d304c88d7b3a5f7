package incentive

import (
	"slices"

	"github.com/gradus-go/gradus/internal/bellman"
	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/problems/mdp"
)

// A follower holds one type's tables over states and actions, for work on plain slices with no graph.
type follower struct {
	mdp.Follower
	model     *model
	solver    *bellman.Solver    // without a horizon
	induction *bellman.Induction // with one
	mixing    kernel.CSR

	rewards []float64 // with the payments
	q       []float64 // for each step of the horizon
	policy  []float64 // for each step that is observed
}

func (m *model) newFollower(i int) *follower {
	pairs := m.states * m.actions
	f := &follower{
		Follower: m.Followers[i], model: m, mixing: compressed(len(m.moves), pairs, m.mixing[i]),
		rewards: make([]float64, pairs), q: make([]float64, m.planSteps()*pairs), policy: make([]float64, m.chainSteps()*pairs),
	}
	if m.Horizon > 0 {
		f.induction = m.newInduction(i)
	} else {
		f.solver = bellman.NewModel(compressed(pairs, m.states, m.dynamics[i]), m.actions).NewSolver(f.Discount)
	}
	return f
}

// pay sets the rewards to the type's own with the payments x.
func (f *follower) pay(x []float64) {
	for s := range f.model.states {
		copy(f.rewards[s*f.model.actions:], f.Rewards.RawRowView(s))
	}
	f.model.addPayments(f.rewards, x)
}

// act sets the policies from q, and writes the chain of each step.
func (f *follower) act(chains []float64) {
	pairs, moves := len(f.rewards), len(f.model.moves)
	softmaxRows(f.policy, f.q[:len(f.policy)], f.model.actions, f.PolicyTemperature)
	for step := range f.model.chainSteps() {
		f.mixing.MulVec(chains[step*moves:][:moves], f.policy[step*pairs:][:pairs])
	}
}

func softmaxRows(dst, q []float64, width int, temperature float64) {
	for first := 0; first < len(q); first += width {
		most := slices.Max(q[first:][:width])
		for k := first; k < first+width; k++ {
			dst[k] = (q[k] - most) / temperature
		}
	}
	kernel.Map(kernel.Exp, dst, dst, nil, nil)
	for row := range slices.Chunk(dst, width) {
		sum := 0.0
		for _, v := range row {
			sum += v
		}
		for k := range row {
			row[k] /= sum
		}
	}
}
