package ops

import (
	"math"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/bellman"
)

// This file holds the ops behind SoftBellman. Each solves an equation x = b + γ·P·v(x) or its
// transpose, and takes the probabilities of P and the discount γ as its first two arguments. By the
// implicit function theorem, its derivative in anything is that of the right side with x held,
// weighted by the solution u of the adjoint equation.

// dynamics is what the Bellman ops share.
type dynamics struct {
	transitions *Sparse
	model       *bellman.Model
	hasTerminal bool

	// varies says whether the ops read their probabilities. If not, those are the values of
	// transitions, and the argument is a placeholder.
	varies bool
}

func (*dynamics) Concurrent() {}

func (*dynamics) Shape(args []graph.Shape) (graph.Shape, error) { return args[2], nil }

// kernel returns a kernel that gives a solver the first two arguments, and run the others.
func (d *dynamics) kernel(run func(s *bellman.Solver, dst []float64, discount float64, rest [][]float64) error) graph.Kernel {
	solver := d.model.NewSolver(0)
	return func(dst []float64, args [][]float64) error {
		if d.varies {
			solver.SetProbabilities(args[0])
		}
		solver.SetDiscount(args[1][0])
		return run(solver, dst, args[1][0], args[2:])
	}
}

// arrivals returns Pᵀu as a vector over the states.
func (d *dynamics) arrivals(probabilities, u *graph.Expr) *graph.Expr {
	if !d.varies {
		return SparseMul(d.transitions.transposed(), Reshape(u, -1))
	}
	pairs, next := coordinates(d.transitions.csr)
	return ScatterAdd(times(Gather(Reshape(u, -1), 0, pairs), probabilities), 0, next, d.transitions.csr.Cols)
}

// cotangents returns the derivatives of uᵀ·γ·P·v in the probabilities and in the discount.
// The adjoint equation that u solves has the right side g.
func (d *dynamics) cotangents(u, g, v *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
	probabilities, discount := args[0], args[1]
	return cotangents(wanted[:2], func(i int) *graph.Expr {
		if i == 1 {
			return d.valueOfArrivals(d.arrivals(probabilities, u), g, v, discount)
		}
		pairs, next := coordinates(d.transitions.csr)
		return times(Gather(Reshape(Mul(u, discount), -1), 0, pairs), Gather(v, 0, next))
	})
}

// valueOfArrivals returns aᵀv for a = Pᵀu. Near γ = 1, v has a large constant part c, and the solve for u
// magnifies the rounding in Σa by 1/(1 − γ). But with no terminal state Σa is known to be Σg/(1 − γ), so
//
//	aᵀv = aᵀ(v − c) + c·Σg/(1 − γ).
//
// That holds for any c. The mean of v with weights |a| ignores the states that are never reached.
func (d *dynamics) valueOfArrivals(a, g, v, discount *graph.Expr) *graph.Expr {
	if d.hasTerminal {
		return Sum(times(a, v))
	}
	weights := StopGradient(Div(Abs(a), Maximum(Sum(Abs(a)), graph.Scalar(math.SmallestNonzeroFloat64))))
	c := Sum(times(weights, v))
	total := Sum(Sum(g, 1)) // by states first, since a policy's cotangent sums to zero in each
	return Add(Sum(times(a, Sub(v, c))), Mul(c, Div(total, Sub(graph.Scalar(1), discount))))
}

// softBellman takes the probabilities, the discount, the rewards and the temperature, and gives Q.
type softBellman struct{ *dynamics }

func (softBellman) String() string { return "SoftBellman" }

func (b softBellman) Kernel([]graph.Shape) graph.Kernel {
	return b.kernel(func(s *bellman.Solver, q []float64, discount float64, args [][]float64) error {
		rewards, temperature := args[0], args[1][0]
		if err := checkDiscountAndTemperature(discount, temperature, b.hasTerminal); err != nil {
			return err
		}
		if discount == 1 {
			if err := s.CheckEveryPolicyEnds(rewards); err != nil {
				return err
			}
		}
		return s.Solve(q, rewards, temperature)
	})
}

// VJP solves for u = (I − γPΠ)⁻ᵀg, where Π averages over softmax(Q/τ). That is the cotangent of the
// rewards. The temperature's uses that ∂V/∂τ is the entropy of the policy.
func (b softBellman) VJP(g, q *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
	probabilities, discount, temperature := args[0], args[1], args[3]
	zero, minusInf := graph.Scalar(0), graph.Scalar(math.Inf(-1))
	forbidden := Equal(q, minusInf)

	// V = shift + τ·log Σ exp(logits) for any shift. Taking the best Q keeps derivatives in τ from
	// cancelling, and the masks keep −∞ out of them.
	shift, logits := zero, Div(q, temperature)
	if !temperature.IsConst() {
		shift = StopGradient(Max(q, 1))
		logits = Where(forbidden, minusInf, Div(Where(forbidden, zero, Sub(q, Reshape(shift, -1, 1))), temperature))
	}
	policy, value := Softmax(logits, 1), Add(shift, Mul(temperature, LogSumExp(logits, 1)))
	u := graph.Apply(rewardGradient{resolvent{b.dynamics, true}}, probabilities, discount, policy, g, q, temperature)

	out := append(b.cotangents(u, g, value, args, wanted), u, nil)
	if wanted[3] {
		entropy := Neg(Sum(Mul(policy, Where(forbidden, zero, LogSoftmax(logits, 1))), 1))
		out[3] = Mul(discount, Sum(times(b.arrivals(probabilities, u), entropy)))
	}
	return out
}

// rewardGradient is the adjoint resolvent. It takes Q and τ as well, only to warn of rounding.
type rewardGradient struct{ resolvent }

func (r rewardGradient) Kernel([]graph.Shape) graph.Kernel {
	return r.kernel(func(s *bellman.Solver, u []float64, _ float64, args [][]float64) error {
		policy, g, q, temperature := args[0], args[1], args[2], args[3][0]
		if err := s.Adjoint(u, policy, g); err != nil {
			return err
		}
		s.WarnOfRounding(q, u, temperature)
		return nil
	})
}

func (r rewardGradient) VJP(g, u *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
	return append(r.resolvent.VJP(g, u, args, wanted), zerosLike(args[4]), zerosLike(args[5]))
}

// resolvent takes the probabilities, the discount, a policy and g. It solves x = g + γPΠx, or the
// adjoint equation u = g + γΠᵀPᵀu.
type resolvent struct {
	*dynamics
	adjoint bool
}

func (resolvent) String() string { return "SoftBellman's linear solve" }

func (r resolvent) Kernel([]graph.Shape) graph.Kernel {
	return r.kernel(func(s *bellman.Solver, dst []float64, _ float64, args [][]float64) error {
		if r.adjoint {
			return s.Adjoint(dst, args[0], args[1])
		}
		return s.Tangent(dst, args[0], args[1])
	})
}

// VJP solves the transposed equation for the cotangent of g. The others are derivatives of uᵀ·γPΠ·x.
func (r resolvent) VJP(g, result *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
	probabilities, discount, policy := args[0], args[1], args[2]
	transposed := graph.Apply(resolvent{r.dynamics, !r.adjoint}, probabilities, discount, policy, g)
	x, u, rightSide := result, transposed, g
	if r.adjoint {
		x, u, rightSide = u, x, args[3]
	}
	inflow := Reshape(Mul(r.arrivals(probabilities, u), discount), -1, 1)
	return append(r.cotangents(u, rightSide, Sum(times(policy, x), 1), args, wanted), times(inflow, x), transposed)
}
