// Package bellman solves the soft Bellman equation
//
//	Q = R + γPV,  V(s) = τ log Σₐ exp(Q(s,a)/τ)
//
// and the linear equations of its derivatives, on plain slices. A table over
// states and actions holds the pair (s, a) at s*actions+a.
//
// The equation is solved by soft policy iteration, an inexact Newton method
// (solver.go). The policy π is softmax(Q/τ), Π averages a table over it, and the
// chain ΠP holds the moves between states. Each Newton step and each derivative
// (derivative.go) solves a system in I − γΠP or its transpose. That is done by
// BiCGSTAB (van der Vorst, 1992; linear.go), preconditioned by a diagonal
// incomplete LU factorisation (system.go).
//
// Over a finite horizon the equation is a recursion, which needs none of that (induction.go).
//
// Convergence is judged state by state, against the terms of that state's own
// equation, so that a huge value in one state loosens the test on no other.
package bellman

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
)

// Model holds the transitions of a decision process, arranged for solving.
// It is immutable, so any number of Solvers may share it.
type Model struct {
	states, actions int

	// The other fields number the states anew: state i is the caller's order[i].
	order []int32
	p     kernel.CSR

	// source is nil unless the probabilities vary. Entry k of p is then the caller's source[k].
	source []int32

	// chain is the pattern of ΠP, the moves that some policy can make.
	// Entry k of p adds to entry slot[k] of chain.
	chain             kernel.CSR
	slot              []int32
	forward, backward pattern // of chain and of its transpose

	shadow []float64 // BiCGSTAB's fixed test vector
}

// NewModel returns the model whose transitions from the pair (s, a) are row
// s*actions+a of p. It keeps no reference to p.
func NewModel(p kernel.CSR, actions int) *Model {
	m := &Model{states: p.Cols, actions: actions, order: wavefronts(p, actions)}
	arrivals, _ := reorder(p, m.order, actions).Transpose()
	m.p, _ = reorder(arrivals, m.order, 1).Transpose()
	m.chain, m.slot = merge(m.p, actions)
	m.forward, m.backward = split(m.chain)

	// A dense random vector is orthogonal to no residual, however local.
	rng := rand.New(rand.NewPCG(1, 1))
	m.shadow = make([]float64, m.states)
	for i := range m.shadow {
		m.shadow[i] = rng.Float64()
	}
	return m
}

// wavefronts is level scheduling. It orders the states so that neighbours keep
// their relative order but stand far apart. A triangular sweep then computes
// what it would in the given order, with no row waiting for the one before.
// Within a level, or front, states with rows of the same lengths stand together,
// which keeps loops predictable.
func wavefronts(p kernel.CSR, actions int) []int32 {
	chain, _ := merge(p, actions)
	type key struct{ front, before, all, shape int32 }
	keys := make([]key, chain.Rows)
	order := make([]int32, chain.Rows)
	for i := range keys {
		order[i] = int32(i)
		next, k := chain.Index[chain.Start[i]:chain.Start[i+1]], &keys[i]
		before, _ := slices.BinarySearch(next, int32(i))
		for _, j := range next[:before] {
			k.front = max(k.front, keys[j].front+1)
		}
		for _, j := range next[before:] {
			if int(j) != i {
				keys[j].front = max(keys[j].front, k.front+1)
			}
		}
		k.before, k.all = int32(before), int32(len(next))
		for row := i * actions; row < (i+1)*actions; row++ {
			k.shape = 31*k.shape + p.Start[row+1] - p.Start[row]
		}
	}
	slices.SortFunc(order, func(i, j int32) int {
		a, b := keys[i], keys[j]
		return cmp.Or(cmp.Compare(a.front, b.front), cmp.Compare(a.before, b.before),
			cmp.Compare(a.all, b.all), cmp.Compare(a.shape, b.shape), cmp.Compare(i, j))
	})
	return order
}

// reorder returns m with its blocks of size rows taken in the given order.
func reorder(m kernel.CSR, order []int32, size int) kernel.CSR {
	r := kernel.CSR{
		Rows: m.Rows, Cols: m.Cols, Start: make([]int32, 1, m.Rows+1),
		Index: make([]int32, 0, len(m.Index)), Values: make([]float64, 0, len(m.Index)),
	}
	for _, block := range order {
		for row := int(block) * size; row < int(block+1)*size; row++ {
			from, to := m.Start[row], m.Start[row+1]
			r.Index = append(r.Index, m.Index[from:to]...)
			r.Values = append(r.Values, m.Values[from:to]...)
			r.Start = append(r.Start, int32(len(r.Index)))
		}
	}
	return r
}

// merge returns the union of each state's rows, and where in it each entry of p falls.
func merge(p kernel.CSR, actions int) (chain kernel.CSR, slot []int32) {
	chain = kernel.CSR{Rows: p.Cols, Cols: p.Cols, Start: make([]int32, p.Cols+1)}
	slot = make([]int32, len(p.Index))
	place := make([]int32, p.Cols)
	var row []int32
	for s := range chain.Rows {
		from, to := p.Start[s*actions], p.Start[(s+1)*actions]
		row = append(row[:0], p.Index[from:to]...)
		slices.Sort(row)
		for _, j := range slices.Compact(row) {
			place[j] = int32(len(chain.Index))
			chain.Index = append(chain.Index, j)
		}
		chain.Start[s+1] = int32(len(chain.Index))
		for k := from; k < to; k++ {
			slot[k] = place[p.Index[k]]
		}
	}
	return chain, slot
}

// gather copies a table from the caller's order of states to the model's.
func (m *Model) gather(dst, table []float64) {
	for i, s := range m.order {
		copyRow(m.row(dst, i), m.row(table, int(s)))
	}
}

// scatter undoes gather.
func (m *Model) scatter(dst, table []float64) {
	for i, s := range m.order {
		copyRow(m.row(dst, int(s)), m.row(table, i))
	}
}

// copyRow is copy without the call, which costs more than a few actions do.
func copyRow(dst, src []float64) {
	for a := range dst {
		dst[a] = src[a]
	}
}

func (m *Model) row(table []float64, state int) []float64 {
	return table[state*m.actions:][:m.actions]
}

// mix sets chain to the entries of ΠP.
//
//go:noinline
func (m *Model) mix(chain, policy []float64) {
	clear(chain)
	start, slot, values := m.p.Start[:len(policy)+1], m.slot, m.p.Values[:len(m.slot)]
	for row, weight := range policy {
		if weight < negligible {
			continue
		}
		for k, end := int(start[row]), int(start[row+1]); k < end; k++ {
			chain[slot[k]] += weight * values[k]
		}
	}
}
