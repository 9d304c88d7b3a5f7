package stock

import (
	"math"
	"slices"

	builtin "github.com/gradus-go/gradus/internal/stock"
)

type node = builtin.Node

// formulas are all the graphs of the problem.
type formulas struct {
	add, scale, product, addProduct, rowDots *builtin.Function

	lookAhead, softValue, policy, chain, cost *builtin.Function
	forward, backward, logSum, expSum, share  *builtin.Function

	// For each measure, its terms summed over some sequences.
	sampledLoss, exactLoss map[Measure]*builtin.Function
}

func newFormulas(p Problem) formulas {
	function := builtin.NewFunction
	f := formulas{
		add:        function(func(a []node) node { return a[0].Add(a[1]) }),
		scale:      function(func(a []node) node { return a[0].Mul(a[1]) }),
		product:    function(func(a []node) node { return a[0].MatMul(a[1]) }),
		addProduct: function(func(a []node) node { return a[0].Add(a[1].MatMul(a[2])) }),
		rowDots:    function(func(a []node) node { return a[0].Mul(a[1]).RowSums() }),

		// Q = R + x + γPV.
		lookAhead: function(func(a []node) node {
			v, rewards, paid, transitions, discount := a[0], a[1], a[2], a[3], a[4]
			return rewards.Add(paid).Add(transitions.MatMul(v.Mul(discount)))
		}),
		// V = τ·log Σₐ exp(Q/τ), of eq. 4. Here and in the policy, any shift of a row gives the same
		// result, so the shift is a constant. The row's maximum keeps the exponentials in range.
		softValue: function(func(a []node) node {
			q, shift, temperature := a[0], a[1], a[2]
			return q.Sub(shift).Div(temperature).Exp().RowSums().Log().Mul(temperature).Add(shift)
		}),
		// π = softmax(Q/τ′), of eq. 5.
		policy: function(func(a []node) node {
			q, shift, temperature := a[0], a[1], a[2]
			odds := q.Sub(shift).Div(temperature).Exp()
			return odds.Div(odds.RowSums())
		}),
		// T(s, s′) = Σₐ π(a|s)·P(s′|s,a).
		chain: function(func(a []node) node {
			policy, transitions, byState := a[0], a[1], a[2]
			return byState.MatMul(policy.Mul(transitions))
		}),
		cost: function(func(a []node) node { return a[0].Scale(p.L1).Add(a[0].Square().Scale(p.L2)).Sum() }),

		// One observable operator of eq. 11, applied to a row of beliefs for each sequence.
		forward: function(func(a []node) node {
			beliefs, emissions, chain := a[0], a[1], a[2]
			return beliefs.Mul(emissions).MatMul(chain)
		}),
		// The same operator applied from the other side, to a column for each sequence.
		backward: function(func(a []node) node {
			tails, emissions, chain := a[0], a[1], a[2]
			return chain.MatMul(tails).Mul(emissions)
		}),
		// The logarithm of each row's sum, plus an offset. A row of zeros gives the offset alone.
		logSum: function(func(a []node) node { return logOrZero(a[0].RowSums()).Add(a[1]) }),
		expSum: function(func(a []node) node { return a[0].Add(a[1]).Exp() }),
		// The first argument, divided by the sum of the others.
		share: function(func(a []node) node { return a[0].Div(sum(a[1:])) }),

		sampledLoss: map[Measure]*builtin.Function{},
		exactLoss:   map[Measure]*builtin.Function{},
	}
	for measure, terms := range map[Measure]func(joint []node) node{Entropy: entropyTerms, BayesError: bayesErrorTerms} {
		f.sampledLoss[measure] = function(func(joint []node) node { return terms(joint).Sum() })
		// Each type has two arguments, whose product is P(type, y) for each beginning and ending of y.
		f.exactLoss[measure] = function(func(a []node) node {
			var joint []node
			for halves := range slices.Chunk(a, 2) {
				joint = append(joint, halves[0].MatMul(halves[1]))
			}
			return terms(joint).Sum()
		})
	}
	return f
}

// entropyTerms returns Σᵢ P(i,y)·(log₂ P(y) − log₂ P(i,y)), given P(i,y) for each type i.
func entropyTerms(joint []node) node {
	logMixture := logOrZero(sum(joint))
	terms := make([]node, len(joint))
	for i, p := range joint {
		terms[i] = p.Mul(p.Above(0)).Mul(logMixture.Sub(logOrZero(p)))
	}
	return sum(terms).Scale(1 / math.Ln2)
}

// bayesErrorTerms returns P(y) − maxᵢ P(i,y). Types that tie for the maximum share it equally.
func bayesErrorTerms(joint []node) node {
	largest := joint[0]
	for _, p := range joint[1:] {
		larger := p.Greater(largest)
		largest = p.Mul(larger).Add(largest.Mul(larger.Not()))
	}
	ties, terms := make([]node, len(joint)), make([]node, len(joint))
	for i, p := range joint {
		ties[i] = largest.Greater(p).Not()
	}
	count := sum(ties)
	for i, p := range joint {
		terms[i] = p.Mul(ties[i].Div(count).Not())
	}
	return sum(terms)
}

// logOrZero returns log p, and 0 where p is 0.
func logOrZero(p node) node { return p.Add(p.Above(0).Not()).Log() }

func sum(terms []node) node {
	total := terms[0]
	for _, term := range terms[1:] {
		total = total.Add(term)
	}
	return total
}
