package incentive

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/mdp"
)

// primitive writes the recursions with FixedPoint, Scan and primitives, so that no hand-derived
// derivative takes part. Beliefs have shape (states, sequences).
type primitive struct{ *model }

// actionValues is eq. 4.
func (m primitive) actionValues(transitions *ops.Sparse, rewards *graph.Expr, f mdp.Follower) *graph.Expr {
	return ops.FixedPoint(func(q *graph.Expr) *graph.Expr {
		return ops.Add(rewards, lookAhead(transitions, softValues(q, f.Temperature), f.Discount))
	}, graph.Zeros(m.states, m.actions), &ops.FixedPointSettings{MaxSteps: 10_000_000})
}

// backwardInduction is eq. 4 as a recursion, from values of zero after the last step.
func (m primitive) backwardInduction(follower int, transitions *ops.Sparse, rewards *graph.Expr) *graph.Expr {
	f := m.Followers[follower]
	_, lastFirst := ops.Scan(func(v, _ *graph.Expr) (earlier, q *graph.Expr) {
		q = ops.Add(rewards, lookAhead(transitions, v, f.Discount))
		return softValues(q, f.Temperature), q
	}, graph.Zeros(m.states), graph.Zeros(m.Horizon))
	return reversed(lastFirst)
}

// softValues returns τ·log Σₐ exp(Q/τ).
func softValues(q *graph.Expr, temperature float64) *graph.Expr {
	return ops.Scale(ops.LogSumExp(ops.Div(q, graph.Scalar(temperature)), 1), temperature)
}

// logLikelihoods is eq. 11. Each step divides by a scale that the logarithm puts back, and since any
// scale would do, it needs no derivative.
func (m primitive) logLikelihoods(chains, sequences *graph.Expr) *graph.Expr {
	rows := make([]*graph.Expr, m.types)
	for i, f := range m.Followers {
		emissions := graph.FromMatrix(f.Emissions)
		last, logScales := m.along(ops.Index(chains, 0, i), false, ops.Transpose(sequences), graph.Const(f.Initial, m.states, 1),
			func(belief, symbols *graph.Expr, push mover) (next, logScale *graph.Expr) {
				seen := ops.Mul(belief, ops.Take(emissions, 1, symbols))
				scale := ops.StopGradient(ops.Maximum(ops.Sum(seen, 0), graph.Scalar(1e-300)))
				return push(ops.Mul(seen, ops.Div(graph.Scalar(1), scale))), ops.Log(scale)
			})
		rows[i] = ops.Add(ops.Log(ops.Sum(last, 0)), ops.StopGradient(ops.Sum(logScales, 0)))
	}
	return ops.Stack(0, rows...)
}

// allLikelihoods joins every possible beginning with every possible ending. Pairs that cannot follow
// one another come out as zeros.
func (m primitive) allLikelihoods(chains *graph.Expr) *graph.Expr {
	if _, err := m.language(); err != nil {
		return graph.Errorf("%w", err)
	}
	_, initial := m.sensing()
	back := m.Observations / 2
	beginnings, reached := m.words(initial, m.Observations-back)
	endings, _ := m.words(reached, back)
	slices.Reverse(endings)

	rows := make([]*graph.Expr, m.types)
	for i, f := range m.Followers {
		chain, emissions := ops.Index(chains, 0, i), graph.FromMatrix(f.Emissions)
		heads, _ := m.along(chain, false, asTable(beginnings), graph.Const(f.Initial, m.states, 1),
			func(belief, symbols *graph.Expr, push mover) (next, _ *graph.Expr) {
				return push(ops.Mul(belief, ops.Take(emissions, 1, symbols))), nil
			})
		tails, _ := m.along(chain, true, asTable(endings), graph.Scalar(1),
			func(tail, symbols *graph.Expr, pull mover) (next, _ *graph.Expr) {
				return ops.Mul(pull(tail), ops.Take(emissions, 1, symbols)), nil
			})
		rows[i] = ops.Reshape(ops.MatMul(ops.Transpose(heads), tails), -1)
	}
	return ops.Stack(0, rows...)
}

// asTable gives words the shape (positions, words). There is one word of no positions.
func asTable(words [][]float64) *graph.Expr {
	count := 1
	if len(words) > 0 {
		count = len(words[0])
	}
	return graph.Const(slices.Concat(words...), len(words), count)
}

// A mover multiplies beliefs by a chain or by its transpose.
type mover func(*graph.Expr) *graph.Expr

// along scans words of shape (positions, words) from a start that all of them share. They begin at the
// first observation or, if backward, at the last. Each step gets the mover of the chain that follows its symbols.
func (m primitive) along(chains *graph.Expr, backward bool, words, start *graph.Expr,
	step func(carry, symbols *graph.Expr, move mover) (next, y *graph.Expr),
) (last, ys *graph.Expr) {
	length, count := words.Shape()[0], words.Shape()[1]
	start = ops.Broadcast(start, m.states, count)
	if m.chainSteps() == 1 {
		move := m.mover(chains, backward)
		return ops.Scan(func(carry, symbols *graph.Expr) (next, y *graph.Expr) { return step(carry, symbols, move) }, start, words)
	}
	steps := make([]int, length)
	for k := range steps {
		if steps[k] = m.chainAfter(k); backward {
			steps[k] = m.chainAfter(m.Observations - 1 - k)
		}
	}
	// Scan takes one table, so each of its rows holds the symbols and then the chain.
	rows := ops.Concat(1, words, ops.Gather(ops.Reshape(chains, -1, len(m.moves)), 0, steps))
	return ops.Scan(func(carry, row *graph.Expr) (next, y *graph.Expr) {
		symbols, chain := ops.StopGradient(ops.Slice(row, 0, 0, count)), ops.Slice(row, 0, count, row.Size())
		return step(carry, symbols, m.mover(chain, backward))
	}, start, rows)
}

// mover returns the product with a chain's transpose, which pushes beliefs on, or backward with the
// chain itself. Past a few hundred states, a sparse chain goes move by move.
func (m primitive) mover(chain *graph.Expr, backward bool) mover {
	var from, to, places []int
	for _, move := range m.moves {
		if backward {
			move.Row, move.Col = move.Col, move.Row
		}
		from, to, places = append(from, move.Row), append(to, move.Col), append(places, move.Col*m.states+move.Row)
	}
	if m.states*m.states > 50*len(m.moves) {
		return func(v *graph.Expr) *graph.Expr {
			return ops.ScatterAdd(ops.Mul(ops.Reshape(chain, -1, 1), ops.Gather(v, 0, from)), 0, to, m.states)
		}
	}
	matrix := ops.Reshape(ops.ScatterAdd(chain, 0, places, m.states*m.states), m.states, m.states)
	return func(v *graph.Expr) *graph.Expr { return ops.MatMul(matrix, v) }
}

// words returns, as [position][word], the words of a length that some type can emit from the states
// marked in [type][state], and marks the states in which it can be after one.
func (m primitive) words(marked []float64, length int) (words [][]float64, after []float64) {
	words, after = make([][]float64, length), make([]float64, len(marked))
	word := make([]float64, 0, length)
	var extend func(word, marked []float64)
	extend = func(word, marked []float64) {
		if len(word) == length {
			for t, symbol := range word {
				words[t] = append(words[t], symbol)
			}
			for k, mark := range marked {
				after[k] = max(after[k], mark)
			}
			return
		}
		for symbol := range m.symbols {
			next := make([]float64, len(marked))
			for i, f := range m.Followers {
				for _, t := range f.Transitions {
					if marked[i*m.states+t.State] > 0 && f.Emissions.At(t.State, symbol) > 0 {
						next[i*m.states+t.Next] = 1
					}
				}
			}
			if slices.Max(next) > 0 {
				extend(append(word, float64(symbol)), next)
			}
		}
	}
	extend(word, marked)
	return words, after
}
