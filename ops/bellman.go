package ops

import (
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/bellman"
	"github.com/gradus-go/gradus/internal/kernel"
)

// SoftBellman returns the action values Q that solve the soft Bellman equation
//
//	Q = R + γ·P·V,  V(s) = τ·log Σₐ exp(Q(s,a)/τ)
//
// for rewards R of shape (states, actions), a discount γ in [0, 1) and a temperature τ > 0. Row
// s·actions + a of the transitions P is the distribution of the next state; one whose sum is within
// 0.001 of 1 is rescaled. A reward of −∞ forbids its action.
//
// Each run solves from zero until every state's residual is within 1e-10 of the terms in its own
// equation, or gives an error with a method Residual() float64. So a huge reward in one state costs
// the others no accuracy. A gradient costs one linear solve, which is judged likewise. Where Q is so
// large beside τ that rounding may spoil the gradient, a warning with the size goes to [log/slog].
func SoftBellman(transitions *Sparse, rewards *graph.Expr, discount, temperature float64) *graph.Expr {
	if bad := failed(rewards); bad != nil {
		return bad
	}
	if !(discount >= 0 && discount < 1) || !(temperature > 0) || math.IsInf(temperature, 0) {
		return graph.Errorf("SoftBellman: the discount must be in [0, 1) and the temperature above 0, not %v and %v",
			discount, temperature)
	}
	p, err := stochastic(transitions, rewards.Shape())
	if err != nil {
		return graph.Errorf("SoftBellman: %w", err)
	}
	dynamics := &dynamics{newSparse(p), bellman.NewModel(p, rewards.Shape()[1]), discount}
	return graph.Apply(softBellman{dynamics, temperature}, rewards)
}

// stochastic returns the transitions with each row summing to 1.
func stochastic(transitions *Sparse, rewards graph.Shape) (kernel.CSR, error) {
	if err := transitions.check(); err != nil {
		return kernel.CSR{}, err
	}
	p := transitions.csr
	if len(rewards) != 2 || rewards.Size() == 0 || p.Rows != rewards.Size() || p.Cols != rewards[0] {
		return p, fmt.Errorf("transitions %v and rewards %v are not (states·actions, states) and (states, actions)",
			graph.Shape{p.Rows, p.Cols}, rewards)
	}
	p.Values = slices.Clone(p.Values)
	for i := range p.Rows {
		row := p.Values[p.Start[i]:p.Start[i+1]]
		sum := kernel.Sum(row)
		if math.Abs(sum-1) > 1.001e-3 || slices.Min(row) < 0 {
			return p, fmt.Errorf("the transitions from state %d under action %d are not probabilities: they sum to %v, or one is negative",
				i/rewards[1], i%rewards[1], sum)
		}
		for k := range row {
			row[k] /= sum
		}
	}
	return p, nil
}

// dynamics is what the Bellman ops share: γP.
type dynamics struct {
	transitions *Sparse
	model       *bellman.Model
	discount    float64
}

func (*dynamics) Concurrent() {}

func (*dynamics) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }

// inflow returns γ·Pᵀu as a column over the states.
func (d *dynamics) inflow(u *graph.Expr) *graph.Expr {
	return Reshape(Scale(SparseMul(d.transitions.transposed(), Reshape(u, -1)), d.discount), -1, 1)
}

type softBellman struct {
	*dynamics
	temperature float64
}

func (softBellman) String() string { return "SoftBellman" }

func (b softBellman) Kernel([]graph.Shape) graph.Kernel {
	solver := b.model.NewSolver(b.discount)
	return func(q []float64, args [][]float64) error { return solver.Solve(q, args[0], b.temperature) }
}

// VJP applies (I − γPΠ)⁻ᵀ, where Π averages over softmax(Q/τ).
func (b softBellman) VJP(g, q *graph.Expr, _ []*graph.Expr, _ []bool) []*graph.Expr {
	policy := Softmax(Div(q, graph.Scalar(b.temperature)), 1)
	return []*graph.Expr{graph.Apply(rewardGradient{resolvent{b.dynamics, true}, b.temperature}, policy, g, q)}
}

// rewardGradient is the adjoint resolvent. It takes Q as well, only to warn of its rounding.
type rewardGradient struct {
	resolvent
	temperature float64
}

func (r rewardGradient) Kernel([]graph.Shape) graph.Kernel {
	solver := r.model.NewSolver(r.discount)
	return func(u []float64, args [][]float64) error {
		if err := solver.Adjoint(u, args[0], args[1]); err != nil {
			return err
		}
		solver.WarnOfRounding(args[2], u, r.temperature)
		return nil
	}
}

func (r rewardGradient) VJP(g, u *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
	return append(r.resolvent.VJP(g, u, args, wanted), zerosLike(args[2]))
}

// resolvent takes a policy and g, and solves u = g + γPΠu or its adjoint u = g + γΠᵀPᵀu.
type resolvent struct {
	*dynamics
	adjoint bool
}

func (resolvent) String() string { return "SoftBellman's linear solve" }

func (r resolvent) Kernel([]graph.Shape) graph.Kernel {
	solver := r.model.NewSolver(r.discount)
	solve := solver.Tangent
	if r.adjoint {
		solve = solver.Adjoint
	}
	return func(u []float64, args [][]float64) error { return solve(u, args[0], args[1]) }
}

// VJP solves the transposed equation. The policy's cotangent pairs the two solutions.
func (r resolvent) VJP(g, u *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	w := graph.Apply(resolvent{r.dynamics, !r.adjoint}, args[0], g)
	if r.adjoint {
		return []*graph.Expr{times(r.inflow(u), w), w}
	}
	return []*graph.Expr{times(r.inflow(w), u), w}
}
