package ops

// This file has the mistakes in differentiating the solution of an equation. Each of these ops turns its
// cotangent g into the solution u of an adjoint equation Aᵀu = g, and that is the step that goes wrong.

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/ops/internal/mistake"
)

const (
	oneStep      = "differentiates %s as one step: the solution's dependence on itself, and so the adjoint solve, is left out"
	twoSteps     = "follows the solution of %s back for only one more step, in place of the adjoint solve"
	untransposed = "does not transpose the matrix of the adjoint solve for %s"
)

// mistakenSteps bounds an adjoint iteration that has a mistake in it, and so need not converge.
const mistakenSteps = 20_000

func (f *fixedPoint) Body() (inputs, outputs []*graph.Expr, states int) {
	return f.inputs, f.outputs, 1
}

func (f *fixedPoint) VJPWith(outputs []*graph.Expr) mistake.Rule {
	changed := &fixedPoint{body{f.inputs, outputs}, f.settings}
	changed.settings.MaxSteps = min(f.settings.MaxSteps, mistakenSteps)
	return changed.VJP
}

func (f *fixedPoint) Mistakes([]*graph.Expr) []mistake.Variant {
	// with returns the VJP for an adjoint, which is given the product with Jᵀ at the limit.
	with := func(adjoint func(g *graph.Expr, back func(*graph.Expr) *graph.Expr) *graph.Expr) mistake.Rule {
		return func(g, z *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
			at, onlyZ := append([]*graph.Expr{z}, args[1:]...), make([]bool, len(args))
			onlyZ[0] = true
			u := adjoint(g, func(u *graph.Expr) *graph.Expr { return f.pullBack(at, []*graph.Expr{u}, onlyZ)[0] })
			out := f.pullBack(at, []*graph.Expr{u}, append([]bool{false}, wanted[1:]...))
			out[0] = zerosLike(z)
			return out
		}
	}
	return []mistake.Variant{
		{Kind: gradcheck.NotImplicit, Text: oneStep, VJP: with(func(g *graph.Expr, _ func(*graph.Expr) *graph.Expr) *graph.Expr { return g })},
		{Kind: gradcheck.NotImplicit, Text: twoSteps, VJP: with(func(g *graph.Expr, back func(*graph.Expr) *graph.Expr) *graph.Expr {
			return Add(g, back(g))
		})},
		{Kind: gradcheck.Transposed, Text: untransposed, VJP: with(func(g *graph.Expr, back func(*graph.Expr) *graph.Expr) *graph.Expr {
			return FixedPoint(func(u *graph.Expr) *graph.Expr { // J·u is the VJP of the linear map Jᵀ
				v := []*graph.Expr{graph.Var("cotangent", g.Shape()...)}
				forward := graph.VJP([]*graph.Expr{back(v[0])}, []*graph.Expr{u}, v)
				return Add(g, graph.Substitute(forward, v, []*graph.Expr{zerosLike(g)})[0])
			}, g, &FixedPointSettings{MaxSteps: mistakenSteps})
		})},
	}
}

func (r matrixRule) Mistakes([]*graph.Expr) []mistake.Variant {
	// with returns the VJP for another b̄ than a⁻ᵀ·g, and ā = −b̄·xᵀ.
	with := func(adjointOf func(a, g *graph.Expr) *graph.Expr, right func(x *graph.Expr) *graph.Expr) mistake.Rule {
		return matrixRule{r.name, func(g, x *graph.Expr, args []*graph.Expr) []*graph.Expr {
			gb := adjointOf(args[0], g)
			return []*graph.Expr{MatMul(Neg(gb), right(x)), gb}
		}}.VJP
	}
	same := func(x *graph.Expr) *graph.Expr { return x }
	noSolve := with(func(_, g *graph.Expr) *graph.Expr { return g }, adjoint)
	switch r.name {
	case "Solve":
		return []mistake.Variant{
			{Kind: gradcheck.Transposed, Text: untransposed, VJP: with(Solve, adjoint)},
			{Kind: gradcheck.NotImplicit, Text: "leaves out the adjoint solve for %s", VJP: noSolve},
		}
	case "Inv":
		return []mistake.Variant{
			{Kind: gradcheck.Transposed, Text: "transposes neither inverse X in the derivative −Xᵀ·G·Xᵀ of %s", VJP: with(Solve, same)},
			{Kind: gradcheck.Transposed, Text: "does not transpose the first inverse X in the derivative −Xᵀ·G·Xᵀ of %s", VJP: with(Solve, adjoint)},
			{Kind: gradcheck.Transposed, Text: "does not transpose the second inverse X in the derivative −Xᵀ·G·Xᵀ of %s",
				VJP: with(func(a, g *graph.Expr) *graph.Expr { return Solve(adjoint(a), g) }, same)},
			{Kind: gradcheck.NotImplicit, Text: "leaves out the adjoint solve for %s", VJP: noSolve},
		}
	case "SolveTriangular":
		// With c = a⁻ᵀ·g as a linear map of g, the solve with a itself is that map's VJP.
		return []mistake.Variant{{Kind: gradcheck.Transposed, Text: untransposed, VJP: matrixRule{r.name, func(g, x *graph.Expr, args []*graph.Expr) []*graph.Expr {
			v := []*graph.Expr{graph.Var("cotangent", g.Shape()...)}
			gb := graph.Substitute(graph.VJP(r.vjp(v[0], x, args)[1:], []*graph.Expr{g}, v), v, []*graph.Expr{zerosLike(g)})[0]
			return []*graph.Expr{keepIf(args[0], MatMul(Neg(gb), adjoint(x))), gb}
		}}.VJP}}
	}
	return nil
}

func (s chainSolve) Mistakes(args []*graph.Expr) []mistake.Variant {
	if s != stationary {
		return nil
	}
	n := args[0].Shape()[0]
	// with returns the VJP P̄ = π·hᵀ for another h than (I − P + 1πᵀ)⁻¹·g, the solution of Poisson's equation.
	with := func(poisson func(g, laplacian, pi *graph.Expr) *graph.Expr) mistake.Rule {
		return func(g, pi *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
			return []*graph.Expr{Mul(Reshape(pi, n, 1), poisson(g, Sub(identityMatrix(n), args[0]), pi))}
		}
	}
	all := []mistake.Variant{{Kind: gradcheck.NotImplicit, Text: oneStep, VJP: with(func(g, _, _ *graph.Expr) *graph.Expr { return g })}}
	// People make I − P invertible in several ways, which agree only while it is the right way round.
	for _, c := range []struct {
		matrix string
		of     func(laplacian, pi *graph.Expr) *graph.Expr
	}{
		{"(I − P + 1πᵀ)ᵀ", func(l, pi *graph.Expr) *graph.Expr { return adjoint(Add(l, pi)) }},
		{"I − Pᵀ + 1πᵀ", func(l, pi *graph.Expr) *graph.Expr { return Add(adjoint(l), pi) }},
		{"I − Pᵀ + 11ᵀ", func(l, _ *graph.Expr) *graph.Expr { return Add(adjoint(l), graph.Scalar(1)) }},
	} {
		all = append(all, mistake.Variant{Kind: gradcheck.Transposed, Text: untransposed + ": it solves with " + c.matrix,
			VJP: with(func(g, l, pi *graph.Expr) *graph.Expr { return Solve(c.of(l, pi), g) })})
	}
	return all
}

// bellmanAt is a soft Bellman equation at its solution.
type bellmanAt struct {
	*dynamics
	probabilities, discount, q, policy *graph.Expr
}

// solve returns (I − γPΠ)⁻¹·g or, for the adjoint, (I − γPΠ)⁻ᵀ·g, where Π averages over a policy.
func (b bellmanAt) solve(adjoint bool, policy, g *graph.Expr) *graph.Expr {
	return graph.Apply(resolvent{b.dynamics, adjoint}, b.probabilities, b.discount, policy, g)
}

// spread returns π(a|s)·d(s).
func (b bellmanAt) spread(d *graph.Expr) *graph.Expr { return Mul(b.policy, Reshape(d, -1, 1)) }

// forwardOverStates returns (I − γΠP)⁻¹·d.
func (b bellmanAt) forwardOverStates(d *graph.Expr) *graph.Expr {
	return Sum(Mul(b.policy, b.solve(false, b.policy, Broadcast(Reshape(d, -1, 1), b.q.Shape()...))), 1)
}

func (b softBellman) Mistakes([]*graph.Expr) []mistake.Variant {
	variant := func(kind gradcheck.Kind, text string, adjoint func(at bellmanAt, g *graph.Expr) *graph.Expr) mistake.Variant {
		return mistake.Variant{Kind: kind, Text: text, VJP: func(g, q *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
			probabilities, discount, temperature := args[0], args[1], args[3]
			logits := Div(q, temperature)
			policy, value := Softmax(logits, 1), Mul(temperature, LogSumExp(logits, 1))
			u := adjoint(bellmanAt{b.dynamics, probabilities, discount, q, policy}, g)
			arrivals, entropy := b.arrivals(probabilities, u), Neg(Sum(XLogY(policy, policy), 1))
			ofProbabilities := b.cotangents(u, g, value, args, []bool{wanted[0], false})[0]
			return []*graph.Expr{ofProbabilities, Sum(times(arrivals, value)), u, Mul(discount, Sum(times(arrivals, entropy)))}
		}}
	}
	return []mistake.Variant{
		variant(gradcheck.NotImplicit, "differentiates %s as one step: the Bellman equation's own dependence on the rewards, through the next state's value, is left out",
			func(_ bellmanAt, g *graph.Expr) *graph.Expr { return g }),
		variant(gradcheck.NotImplicit, twoSteps, func(at bellmanAt, g *graph.Expr) *graph.Expr {
			return Add(g, Mul(at.discount, at.spread(at.arrivals(at.probabilities, g))))
		}),
		variant(gradcheck.Transposed, untransposed+", I − γPΠ", func(at bellmanAt, g *graph.Expr) *graph.Expr { return at.solve(false, at.policy, g) }),
		variant(gradcheck.Transposed, untransposed+", I − γΠP over the next states", func(at bellmanAt, g *graph.Expr) *graph.Expr {
			return Add(g, Mul(at.discount, at.spread(at.forwardOverStates(at.arrivals(at.probabilities, g)))))
		}),
		variant(gradcheck.Transposed, untransposed+", I − γΠP over the states", func(at bellmanAt, g *graph.Expr) *graph.Expr {
			return at.spread(at.forwardOverStates(Sum(g, 1)))
		}),
		variant(gradcheck.LocalRule, "takes the value in %s for a hard maximum: its adjoint solve has the greedy policy", func(at bellmanAt, g *graph.Expr) *graph.Expr {
			best := Equal(at.q, Reshape(Max(at.q, 1), -1, 1))
			return at.solve(true, Div(best, Reshape(Sum(best, 1), -1, 1)), g)
		}),
		variant(gradcheck.LocalRule, "leaves the temperature out of the policy in the adjoint solve for %s", func(at bellmanAt, g *graph.Expr) *graph.Expr {
			return at.solve(true, Softmax(at.q, 1), g)
		}),
	}
}

// maxDenseUnknowns is the most unknowns of an implicit op whose matrix is formed, to make mistakes in it.
const maxDenseUnknowns = 200

func (op *implicit) Body() (inputs, outputs []*graph.Expr, states int) {
	b := op.operatorBody()
	return b.inputs, b.outputs, 1
}

// VJPWith changes the matrix A too, if that is small.
func (op *implicit) VJPWith(outputs []*graph.Expr) mistake.Rule {
	t := body{op.operatorBody().inputs, outputs}
	if op.w.Size() > maxDenseUnknowns {
		return op.withAdjoint(t, op.sparseAdjoint(true))
	}
	return op.withAdjoint(t, op.denseAdjoint(t, graph.Scalar(1)))
}

// An implicitAdjoint gives u from the cotangent, the sides and the inputs of the operator.
type implicitAdjoint func(g, sides *graph.Expr, at []*graph.Expr) *graph.Expr

func (op *implicit) sparseAdjoint(transposed bool) implicitAdjoint {
	return func(g, sides *graph.Expr, at []*graph.Expr) *graph.Expr {
		return graph.Apply(activeSolve{op, transposed}, append([]*graph.Expr{g, sides}, at...)...)
	}
}

// denseAdjoint solves with the Jacobian of the operator t, of which it keeps the entries that a mask marks.
func (op *implicit) denseAdjoint(t body, mask *graph.Expr) implicitAdjoint {
	return func(g, sides *graph.Expr, at []*graph.Expr) *graph.Expr {
		a := keepIf(mask, graph.Substitute([]*graph.Expr{Jacobian(t.outputs[0], op.w)}, t.inputs, at)[0])
		free := Equal(sides, graph.Scalar(0))
		return Solve(adjoint(Where(Mul(Reshape(free, -1, 1), free), a, identityMatrix(g.Size()))), keepIf(free, g))
	}
}

// withAdjoint returns the VJP for the operator t and an adjoint. The bounds keep their right cotangents.
func (op *implicit) withAdjoint(t body, adjoint implicitAdjoint) mistake.Rule {
	return func(g, result *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
		solution := op.packing().unpack(result)
		at := append(solution[:1:1], args[firstParameter:]...)
		u := adjoint(op.packing().unpack(g)[0], solution[1], at)
		pulled := t.pullBack(at, []*graph.Expr{Neg(u)}, append([]bool{false}, wanted[firstParameter:]...))
		return slices.Concat(op.VJP(g, result, args, wanted)[:firstParameter], pulled[1:])
	}
}

func (op *implicit) Mistakes([]*graph.Expr) []mistake.Variant {
	t, n := op.operatorBody(), op.w.Size()
	// One step is z ← z − T for an equation such as z − F(z) = 0, and z ← z + T for F(z) − z = 0.
	identity := func(sign float64) mistake.Rule {
		return op.withAdjoint(t, func(g, sides *graph.Expr, _ []*graph.Expr) *graph.Expr {
			return keepIf(Equal(sides, graph.Scalar(0)), Scale(g, sign))
		})
	}
	all := []mistake.Variant{
		{Kind: gradcheck.NotImplicit, Text: oneStep, VJP: identity(1)},
		{Kind: gradcheck.NotImplicit, Text: oneStep + ", and so is the minus of the implicit function theorem", VJP: identity(-1)},
		{Kind: gradcheck.Transposed, Text: untransposed, VJP: op.withAdjoint(t, op.sparseAdjoint(false))},
	}
	if n > maxDenseUnknowns || n > op.z.Size() {
		return all
	}
	if len(op.owners) == n && op.owners[n-1] > 0 {
		owners := make([]float64, n)
		for k, owner := range op.owners {
			owners[k] = float64(owner)
		}
		all = append(all, mistake.Variant{
			Kind: gradcheck.NotImplicit, Text: "differentiates %s as one round of best responses: the players' reactions to each other are left out",
			VJP: op.withAdjoint(t, op.denseAdjoint(t, Equal(graph.Const(owners, n, 1), graph.Const(owners)))),
		})
	}
	return append(all, mistake.Variant{
		Kind: gradcheck.LocalRule, Text: "keeps only the diagonal of the matrix of the adjoint solve for %s",
		VJP: op.withAdjoint(t, op.denseAdjoint(t, identityMatrix(n))),
	})
}
