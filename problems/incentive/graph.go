package incentive

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/internal/graphfunc"
	"github.com/gradus-go/gradus/problems/mdp"
)

// recursions writes the two recursions of the problem. The routes Autodiff and Primitive differ in
// nothing else. Chains have shape (types, steps·moves), and the results (types, sequences).
type recursions interface {
	actionValues(transitions *ops.Sparse, rewards *graph.Expr, f mdp.Follower) *graph.Expr
	backwardInduction(follower int, transitions *ops.Sparse, rewards *graph.Expr) *graph.Expr // actionValues over a horizon
	logLikelihoods(chains, sequences *graph.Expr) *graph.Expr
	allLikelihoods(chains *graph.Expr) *graph.Expr
}

// response is the graph of how the followers answer the payments x.
type response struct {
	*model
	recursions
	x            *graph.Expr
	actionValue  *graph.Expr // Q*, (types, states, actions); with a horizon, (types, steps, states, actions)
	policies     *graph.Expr // likewise
	chains       *graph.Expr
	expectedCost *graph.Expr
}

func (m *model) respond(route Route) (*response, error) {
	x := graph.Var("payments", len(m.paid))
	if route == Primitive {
		return m.respondBy(primitive{m}, x)
	}
	return m.respondBy(fused{m}, x)
}

func (m *model) respondBy(by recursions, x *graph.Expr) (*response, error) {
	r := &response{model: m, recursions: by, x: x}
	respond := r.respondForever
	if m.Horizon > 0 {
		respond = r.respondOverHorizon
	}
	pairs := m.states * m.actions
	paid := m.spread(r.x)
	var values, policies, chains, collected []*graph.Expr
	for i, f := range m.Followers {
		transitions, err := ops.NewSparse(pairs, m.states, m.dynamics[i])
		if err != nil {
			return nil, err
		}
		mixing, err := ops.NewSparse(len(m.moves), pairs, m.mixing[i])
		if err != nil {
			return nil, err
		}
		a := respond(i, transitions, mixing, paid)
		values, policies, chains = append(values, a.actionValues), append(policies, a.policy), append(chains, a.chain)
		collected = append(collected, ops.MatMul(graph.Const(f.Initial), a.collected))
	}
	r.actionValue, r.policies, r.chains = ops.Stack(0, values...), ops.Stack(0, policies...), ops.Stack(0, chains...)
	r.expectedCost = ops.MatMul(graph.Const(m.priors), ops.Stack(0, collected...))
	return r, r.chains.Err()
}

// An answer is one type's part of a response.
type answer struct {
	actionValues, policy, chain *graph.Expr
	collected                   *graph.Expr // the discounted payments that it expects from each state
}

// respondForever returns the answer of type i to the payments paid, with no horizon.
func (r *response) respondForever(i int, transitions, mixing *ops.Sparse, paid *graph.Expr) answer {
	f := r.Followers[i]
	q := r.actionValues(transitions, ops.Add(graph.FromMatrix(f.Rewards), paid), f) // eqs. 1 and 4
	policy := policyOf(q, f)

	// What the type will collect from each state solves v = Σₐ π·(x + γPv).
	collected := graphfunc.Named("8", "the expected payments", func() *graph.Expr {
		return ops.FixedPoint(func(v *graph.Expr) *graph.Expr { return collect(policy, paid, transitions, v, f) }, graph.Zeros(r.states), nil)
	})
	return answer{q, policy, ops.SparseMul(mixing, ops.Reshape(policy, -1)), collected}
}

// policyOf returns the softmax of action values over their last axis (eq. 5).
func policyOf(q *graph.Expr, f mdp.Follower) *graph.Expr {
	logits := graphfunc.Named("5", "Q*/τ", func() *graph.Expr { return ops.Div(q, graph.Scalar(f.PolicyTemperature)) })
	return graphfunc.Named("5", "the policy's softmax", func() *graph.Expr { return ops.Softmax(logits, -1) })
}

// collect returns Σₐ π·(x + γPv): what a type expects to be paid from each state, if it expects v from the next.
func collect(policy, paid *graph.Expr, transitions *ops.Sparse, v *graph.Expr, f mdp.Follower) *graph.Expr {
	return graphfunc.Named("8", "one step of the expected payments", func() *graph.Expr {
		return ops.Sum(ops.Mul(policy, ops.Add(paid, lookAhead(transitions, v, f.Discount))), 1)
	})
}

// spread lays the payments x out with shape (states, actions).
func (m *model) spread(x *graph.Expr) *graph.Expr {
	var payments []int // for each of the places
	for k, places := range m.paid {
		payments = append(payments, slices.Repeat([]int{k}, len(places))...)
	}
	if len(payments) > len(m.paid) {
		x = ops.Gather(x, 0, payments)
	}
	return ops.Reshape(ops.ScatterAdd(x, 0, slices.Concat(m.paid...), m.states*m.actions), m.states, m.actions)
}

// lookAhead returns γPv, with shape (states, actions).
func lookAhead(transitions *ops.Sparse, v *graph.Expr, discount float64) *graph.Expr {
	return ops.Reshape(ops.SparseMul(transitions, ops.Scale(v, discount)), v.Size(), -1)
}

// weights returns P(y|i) for all sequences y. With samples, it returns P(y|i)/(K·P₀(y)) for K
// sequences that the key draws from P₀, the mixture at the present payments.
//
// P₀ is held constant. The one expression for the entropy then has eq. 13 as its value and eq. 14 as
// its gradient; differentiating eq. 13 itself would lose the score term.
func (r *response) weights(key *graph.Expr) (*graph.Expr, error) {
	if r.Samples == 0 {
		all := r.allLikelihoods(r.chains)
		return all, explainExact(all.Err())
	}
	logLikelihoods := r.logLikelihoods(r.chains, graph.Apply(drawOp{r.model}, r.chains, key))
	return r.importance(logLikelihoods, ops.StopGradient(r.logMixture(logLikelihoods))), nil
}

func explainExact(err error) error {
	for ; errors.Is(err, ops.ErrTooManySequences); err = errors.Unwrap(err) {
		if errors.Unwrap(errors.Unwrap(err)) == nil { // without the place in our own source
			return fmt.Errorf("%w; set samples, such as 2000, to estimate it instead", err)
		}
	}
	return err
}

// logMixture returns log P(y).
func (r *response) logMixture(logLikelihoods *graph.Expr) *graph.Expr {
	return ops.LogSumExp(ops.Add(logLikelihoods, ops.Log(r.priorColumn())), 0)
}

// importance returns P(y|i)/(K·P₀(y)), formed in logs. A type of prior 0 may be any amount likelier
// than the mixture, so the ratio is kept finite.
func (r *response) importance(logLikelihoods, logDrawn *graph.Expr) *graph.Expr {
	ratio := ops.Exp(ops.Minimum(ops.Sub(logLikelihoods, logDrawn), graph.Scalar(700)))
	return ops.Scale(ratio, 1/float64(logDrawn.Size()))
}

// loss returns the objective before its cost.
func (r *response) loss(weights *graph.Expr) *graph.Expr {
	// The route Primitive states no derivative by hand, so it differentiates the entropy's plain formula.
	if _, tuned := r.recursions.(fused); tuned && r.Objective == Entropy {
		return conditionalEntropy(weights, r.priorColumn())
	}
	joint := ops.Mul(weights, r.priorColumn())
	loss := r.Objective.Loss(Outcome{Joint: joint, Policies: r.policies, Payments: r.x, Prior: graph.Const(r.priors)})
	if loss.Err() == nil && loss.Size() != 1 {
		return graph.Errorf("the objective has shape %v, not one element", loss.Shape())
	}
	return ops.Reshape(loss)
}

func (r *response) cost() *graph.Expr {
	cost := ops.Add(ops.Scale(ops.Sum(r.x), r.Cost.L1), ops.Scale(ops.Sum(ops.Square(r.x)), r.Cost.L2))
	if r.Cost.Expected > 0 {
		cost = ops.Add(cost, ops.Scale(r.expectedCost, r.Cost.Expected))
	}
	return cost
}

// evaluate compiles outputs and runs them once. The results are the caller's.
func evaluate(inputs, outputs []*graph.Expr, at ...[]float64) ([][]float64, error) {
	p, err := graph.Compile(inputs, outputs)
	if err != nil {
		return nil, err
	}
	return p.Run(at...)
}

// fused writes the recursions with the tuned ops.
type fused struct{ *model }

func (m fused) actionValues(transitions *ops.Sparse, rewards *graph.Expr, f mdp.Follower) *graph.Expr {
	return ops.SoftBellman(transitions, rewards, f.Discount, f.Temperature)
}

func (m fused) backwardInduction(follower int, _ *ops.Sparse, rewards *graph.Expr) *graph.Expr {
	return graph.Apply(inductionOp{m.model, follower}, rewards)
}

func (m fused) logLikelihoods(chains, sequences *graph.Expr) *graph.Expr {
	if m.chainSteps() > 1 {
		return graph.Apply(&productOp{structure: m.structure()}, chains, sequences)
	}
	return ops.OperatorProduct(m.hmm(chains), sequences)
}

func (m fused) allLikelihoods(chains *graph.Expr) *graph.Expr {
	if m.chainSteps() == 1 {
		return ops.ExactOperatorProduct(m.hmm(chains), m.Observations)
	}
	language, err := m.language()
	if err != nil {
		return graph.Errorf("%w", err)
	}
	return graph.Apply(&productOp{m.structure(), language}, chains)
}

func (m fused) hmm(chains *graph.Expr) ops.HMM {
	pattern, err := ops.NewSparse(m.states, m.states, m.moves)
	if err != nil {
		chains = graph.Errorf("%w", err)
	}
	emissions, initial := m.sensing()
	return ops.HMM{
		Transitions: chains,
		Emissions:   graph.Const(emissions, m.types, m.states, m.symbols),
		Initial:     graph.Const(initial, m.types, m.states),
		Pattern:     pattern,
		Possible:    graph.Const(m.possible(), m.types, len(m.moves)),
		FlatAtZero:  true, // a move has no chance only by the dynamics, or where the softmax underflows
	}
}
