package incentive

import (
	"errors"
	"math"
	"math/rand/v2"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

// Outcome is what the payments bring about.
type Outcome struct {
	// Joint is P(type, sequence), of shape (types, sequences). Its columns come in no particular
	// order, and some may be zero. With samples, column k is P(type, yₖ)/(K·P₀(yₖ)), where P₀ drew it.
	Joint *graph.Expr

	Policies *graph.Expr // (types, states, actions); with a horizon, (types, steps, states, actions)
	Payments *graph.Expr // (payments)
	Prior    *graph.Expr // (types)
}

// An Objective is what the leader minimises, before the cost is added.
//
// Sampling is unbiased for a loss that adds up, over the sequences, terms that double when their
// column of Joint does. Any other loss is refused unless Problem.Samples is zero.
type Objective interface {
	Loss(Outcome) *graph.Expr // a scalar
}

// ObjectiveFunc is a function that is an Objective.
type ObjectiveFunc func(Outcome) *graph.Expr

// Loss returns f(o).
func (f ObjectiveFunc) Loss(o Outcome) *graph.Expr { return f(o) }

// A Measure is a built-in Objective. None is ever negative.
type Measure int

// The measures.
const (
	Entropy    Measure = iota // H(type | y) in bits (eq. 2)
	BayesError                // how often the most probable type is the wrong one
	Opacity                   // I(type; y) = H(type) − H(type | y) in bits; minimising it hides the type
)

// Loss implements Objective.
func (m Measure) Loss(o Outcome) *graph.Expr {
	switch m {
	case Entropy:
		return bits(o.Joint, ops.Div(o.Joint, ops.Sum(o.Joint, 0)))
	case BayesError:
		return ops.Sum(ops.Sub(ops.Sum(o.Joint, 0), ops.Max(o.Joint, 0)))
	case Opacity:
		return ops.Sub(bits(o.Prior, o.Prior), Entropy.Loss(o))
	}
	return graph.Errorf("there is no measure %d", int(m))
}

// bits returns −Σ weight·log₂ p.
func bits(weight, p *graph.Expr) *graph.Expr {
	return ops.Scale(ops.Sum(ops.XLogY(weight, p)), -1/math.Ln2)
}

var errNeedsExactSum = errors.New("this objective cannot be estimated from samples without bias, because it is not a sum " +
	"over sequences of terms proportional to their probabilities: set samples to 0")

// checkSampling refuses an objective that sampling would bias. On random tables, the loss of a
// suitable one is the same when columns are split in two, and is linear when tables are mixed.
func (m *model) checkSampling() error {
	if _, builtIn := m.Objective.(Measure); builtIn {
		return nil
	}
	const columns = 6
	rng := rand.New(rand.NewPCG(1, 1))
	random := func(shape ...int) *graph.Expr {
		data := make([]float64, graph.Shape(shape).Size())
		for i := range data {
			data[i] = math.Exp(2 * rng.NormFloat64())
		}
		return graph.Const(data, shape...)
	}
	normalised := func(x *graph.Expr) *graph.Expr { return ops.Div(x, ops.Sum(x)) }
	policies := append([]int{m.types}, m.planShape()...)
	outcome := Outcome{
		Policies: ops.Softmax(ops.Log(random(policies...)), len(policies)-1),
		Payments: normalised(random(len(m.Payments))),
		Prior:    graph.Const(m.priors),
	}
	loss := func(tables ...*graph.Expr) *graph.Expr {
		outcome.Joint = ops.Concat(1, tables...)
		return ops.Reshape(m.Objective.Loss(outcome))
	}
	for range 8 {
		a, b := normalised(random(m.types, columns)), normalised(random(m.types, columns))
		share := ops.Sigmoid(ops.Log(random(columns)))
		rest := ops.Sub(graph.Scalar(1), share)
		losses, err := ops.Stack(0,
			loss(ops.Mul(share, a), ops.Mul(rest, a)), loss(a),
			loss(ops.Scale(b, 0.5), ops.Scale(a, 0.5)), loss(b),
		).Value()
		if err != nil {
			return err
		}
		allowed := 1e-11 * (math.Abs(losses[1]) + math.Abs(losses[3]))
		if !(math.Abs(losses[0]-losses[1]) <= allowed && math.Abs(2*losses[2]-losses[1]-losses[3]) <= allowed) {
			return errNeedsExactSum
		}
	}
	return nil
}
