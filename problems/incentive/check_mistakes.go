package incentive

// This file states J as the paper derives it, step by step and with each step's equation, for package diagnose to
// make mistakes in. It adds the mistakes that change the graph itself, such as a wrong number of observations.

import (
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/ops/diagnose"
	"github.com/gradus-go/gradus/problems/internal/graphfunc"
	"github.com/gradus-go/gradus/problems/mdp"
)

// A derivation is the recursions with their names, and perhaps with a mistake.
type derivation struct {
	fused
	x      *graph.Expr
	sample *sample // nil for the exact sum

	// differentiated, unless nil, reports whether the move after observation t is differentiated.
	differentiated func(t int) bool
	// byPolicy puts the policy at τ′ in the derivative of the values, where softmax(Q/τ) belongs.
	byPolicy bool
}

func (c checkedModel) Derivation(x, key []float64) (diagnose.Problem, error) {
	d := derivation{fused: fused{c.m}, x: graph.Var("payments", len(x))}
	if key != nil {
		r, err := c.m.respond(Autodiff)
		if err != nil {
			return diagnose.Problem{}, err
		}
		drawn, err := r.freeze(x, key)
		if err != nil {
			return diagnose.Problem{}, err
		}
		d.sample = &drawn
	}
	return diagnose.Problem{Y: d.total(), Vars: []*graph.Expr{d.x}, Alternatives: d.alternatives()}, nil
}

func (d derivation) alternatives() (all []diagnose.Alternative) {
	add := func(kind gradcheck.Kind, equation, text string, change func(*derivation)) {
		all = append(all, diagnose.Alternative{Kind: kind, Place: graph.Place{Equation: equation}, Text: text, Build: func() *graph.Expr {
			changed, copied := d, *d.model
			changed.model = &copied
			change(&changed)
			if err := copied.validateHorizon(); err != nil {
				return graph.Errorf("%w", err)
			}
			return changed.total()
		}})
	}
	if d.sample == nil {
		add(gradcheck.Horizon, "11", "is that of sequences with one observation more: the start state emits the first", func(d *derivation) { d.Observations++ })
		add(gradcheck.Horizon, "11", "is that of sequences with one observation fewer", func(d *derivation) { d.Observations-- })
	}
	if d.Horizon > 0 {
		add(gradcheck.Horizon, "4", "is that of a horizon one step longer", func(d *derivation) { d.Horizon++ })
	}
	if d.Horizon > 1 {
		add(gradcheck.Horizon, "4", "is that of a horizon one step shorter", func(d *derivation) { d.Horizon-- })
	}
	if moves := d.Observations - 1; moves > 1 {
		for k, end := range []string{"first", "last"} {
			step := k * (moves - 1)
			add(gradcheck.Horizon, "12", "leaves out the "+end+" transition in the derivative of P(y|i)",
				func(d *derivation) { d.differentiated = func(t int) bool { return t != step } })
			add(gradcheck.Overwritten, "12", "keeps only the "+end+" transition in the derivative of P(y|i), where it should add up all the steps",
				func(d *derivation) { d.differentiated = func(t int) bool { return t == step } })
		}
	}
	if slices.ContainsFunc(d.Followers, func(f mdp.Follower) bool { return f.PolicyTemperature != f.Temperature }) {
		add(gradcheck.LocalRule, "15", "takes the derivative of the values with the policy at τ′, where softmax(Q*/τ) belongs", func(d *derivation) { d.byPolicy = true })
	}
	return all
}

// total returns J.
func (d derivation) total() *graph.Expr {
	r, err := d.respondBy(d, d.x)
	if err != nil {
		return graph.Errorf("%w", err)
	}
	weights := d.weights(r)
	loss := graphfunc.Named("8", "the objective", func() *graph.Expr {
		switch measure, builtIn := d.measure(); {
		case builtIn && measure == Entropy:
			return d.entropy(weights)
		case builtIn && measure == Opacity: // less a constant
			return ops.Neg(d.entropy(weights))
		}
		return r.loss(weights)
	})
	return ops.Add(loss, graphfunc.Named("8", "the cost", r.cost))
}

// weights returns the likelihoods of all sequences, or the importance weights of the sample.
func (d derivation) weights(r *response) *graph.Expr {
	products, chains := d.fused, r.chains
	if d.differentiated != nil { // each move then needs a chain of its own, as over a finite horizon
		stepwise := *d.model
		stepwise.Horizon, products.model = d.Observations, &stepwise
		each, steps := ops.Reshape(chains, d.types, d.chainSteps(), -1), make([]*graph.Expr, stepwise.chainSteps())
		for t := range steps {
			if steps[t] = ops.Index(each, 1, d.chainAfter(t)); !d.differentiated(t) {
				steps[t] = ops.StopGradient(steps[t])
			}
		}
		chains = ops.Concat(1, steps...)
	}
	if d.sample == nil {
		return graphfunc.Named("12", "P(y|i)", func() *graph.Expr { return products.allLikelihoods(chains) })
	}
	logLikelihoods := graphfunc.Named("12", "log P(y|i)", func() *graph.Expr {
		return products.logLikelihoods(chains, graph.Const(d.sample.sequences, len(d.sample.logDrawn), d.Observations))
	})
	return r.importance(logLikelihoods, graph.Const(d.sample.logDrawn))
}

// entropy returns H = Σ P(y)·H(type | y), in which each factor of the paper's product rule is a step of its own.
func (d derivation) entropy(weights *graph.Expr) *graph.Expr {
	equation := "9"
	if d.sample != nil {
		equation = "14"
	}
	joint := graphfunc.Named("10", "the prior times P(y|i)", func() *graph.Expr { return ops.Mul(weights, d.priorColumn()) })
	evidence := graphfunc.Named("10", "the posterior's denominator P(y)", func() *graph.Expr { return ops.Sum(joint, 0) })
	divisor := ops.Where(evidence, evidence, graph.Scalar(1))
	posterior := graphfunc.Named("10", "the posterior P(i|y)", func() *graph.Expr { return ops.Div(joint, divisor) })
	nats := graphfunc.Named(equation, "Σ P(i|y)·log P(i|y)", func() *graph.Expr { return ops.Sum(ops.XLogY(posterior, posterior), 0) })
	chance := graphfunc.Named(equation, "the weight P(y) of each sequence (whose derivative is the score term)", func() *graph.Expr { return ops.Sum(joint, 0) })
	mean := graphfunc.Named(equation, "the mean over sequences", func() *graph.Expr { return ops.Neg(ops.Sum(ops.Mul(chance, nats))) })
	return graphfunc.Named(equation, "the division by ln 2", func() *graph.Expr { return ops.Div(mean, graph.Scalar(math.Ln2)) })
}

func (d derivation) actionValues(transitions *ops.Sparse, rewards *graph.Expr, f mdp.Follower) *graph.Expr {
	q := graphfunc.Named("15", "Q*", func() *graph.Expr { return d.fused.actionValues(transitions, rewards, f) })
	if !d.byPolicy {
		return q
	}
	policy := ops.StopGradient(policyOf(q, f))
	return withDerivativeOf(q, ops.FixedPoint(func(z *graph.Expr) *graph.Expr {
		return ops.Add(rewards, lookAhead(transitions, ops.Sum(ops.Mul(policy, z), 1), f.Discount))
	}, graph.Zeros(d.states, d.actions), nil))
}

func (d derivation) backwardInduction(follower int, transitions *ops.Sparse, rewards *graph.Expr) *graph.Expr {
	f := d.Followers[follower]
	return reversed(graphfunc.Named("15", "the backward induction", func() *graph.Expr {
		_, lastFirst := ops.Scan(func(v, _ *graph.Expr) (earlier, q *graph.Expr) {
			ahead := graphfunc.Named("15", "the next step's discounted value γPV", func() *graph.Expr { return lookAhead(transitions, v, f.Discount) })
			q = ops.Add(rewards, ahead)
			earlier = graphfunc.Named("15", "the value V", func() *graph.Expr { return softValues(q, f.Temperature) })
			if d.byPolicy {
				earlier = withDerivativeOf(earlier, ops.Sum(ops.Mul(ops.StopGradient(policyOf(q, f)), q), 1))
			}
			return earlier, q
		}, graph.Zeros(d.states), graph.Zeros(d.Horizon))
		return lastFirst
	}))
}

// withDerivativeOf returns a value that is differentiated as another is.
func withDerivativeOf(value, other *graph.Expr) *graph.Expr {
	return ops.Add(ops.StopGradient(value), ops.Sub(other, ops.StopGradient(other)))
}
