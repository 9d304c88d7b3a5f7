// Package sparse solves linear systems that have a block for each agent of a network and for each
// arc, as the Jacobian of a pseudo-gradient does. It holds no derivative, and stands apart from the
// graph and its solvers, so that the hand-derived route can use it.
package sparse

import (
	"math"

	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
)

// A Matrix is square, with Dim rows and columns for each agent. Its blocks are row-major.
type Matrix struct {
	Network *model.Network
	Dim     int
	Own     []float64 // a block for each agent n: that at (n, n)
	Cross   []float64 // a block for each arc from n to m: that at (n, m)

	arcs [][2]int // of each edge: the one that its first end owns, and the one that its second does
}

// NewMatrix returns the zero matrix on a stage's network.
func NewMatrix(s *model.Stage) *Matrix {
	network, block := s.Network, s.Dim*s.Dim
	m := &Matrix{
		Network: network, Dim: s.Dim, arcs: make([][2]int, len(network.Edges())),
		Own: make([]float64, network.Agents()*block), Cross: make([]float64, len(network.Neighbours())*block),
	}
	for a, e := range network.ArcEdges() {
		if network.Neighbours()[a] == network.Edges()[e][1] {
			m.arcs[e][0] = a
		} else {
			m.arcs[e][1] = a
		}
	}
	return m
}

// CopyFrom sets m to a matrix on the same network.
func (m *Matrix) CopyFrom(other *Matrix) {
	copy(m.Own, other.Own)
	copy(m.Cross, other.Cross)
}

// Shift adds factor·scales[n] to the diagonal of each agent n.
func (m *Matrix) Shift(factor float64, scales []float64) {
	for n, scale := range scales {
		for i := range m.Dim {
			m.Own[(n*m.Dim+i)*m.Dim+i] += factor * scale
		}
	}
}

// Mul sets dst to m·v, or to mᵀ·v if transposed.
func (m *Matrix) Mul(dst, v []float64, transposed bool) {
	clear(dst)
	dim := m.Dim
	add := func(block []float64, row, column int) {
		for i := range dim {
			for j, value := range block[i*dim : (i+1)*dim] {
				if transposed {
					dst[column+j] += value * v[row+i]
				} else {
					dst[row+i] += value * v[column+j]
				}
			}
		}
	}
	for n := range m.Network.Agents() {
		add(m.Own[n*dim*dim:], n*dim, n*dim)
		for a, end := m.Network.Arcs(n); a < end; a++ {
			add(m.Cross[a*dim*dim:], n*dim, m.Network.Neighbours()[a]*dim)
		}
	}
}

// Scales returns the largest magnitude in each agent's rows. An agent whose rows are all zero gets
// the largest of any, and 1 stands in if the whole matrix is zero.
func (m *Matrix) Scales() []float64 {
	scales, block := make([]float64, m.Network.Agents()), m.Dim*m.Dim
	var largest float64
	for n := range scales {
		lo, hi := m.Network.Arcs(n)
		for _, entries := range [][]float64{chunk.Row(m.Own, n, block), m.Cross[lo*block : hi*block]} {
			for _, v := range entries {
				scales[n] = max(scales[n], math.Abs(v))
			}
		}
		largest = max(largest, scales[n])
	}
	if largest == 0 {
		largest = 1
	}
	for n, scale := range scales {
		if scale == 0 {
			scales[n] = largest
		}
	}
	return scales
}

// A Normal is the gradient a of a constraint on one agent, or on the difference between the ends of
// an edge. It is Direction at Agent, −Direction at the other end of the edge, and zero elsewhere.
type Normal struct {
	Agent     int // the edge's first end, if there is an edge
	Edge      int // NoEdge for a constraint on the agent alone
	Direction []float64
}

// NoEdge is the Edge of a constraint on one agent.
const NoEdge = -1

// Dot returns a·v.
func (m *Matrix) Dot(a Normal, v []float64) (sum float64) {
	for j, d := range a.Direction {
		component := v[a.Agent*m.Dim+j]
		if a.Edge != NoEdge {
			component -= v[m.Network.Edges()[a.Edge][1]*m.Dim+j]
		}
		sum += d * component
	}
	return sum
}

// AddScaled adds factor·a to dst.
func (m *Matrix) AddScaled(dst []float64, factor float64, a Normal) {
	for j, d := range a.Direction {
		dst[a.Agent*m.Dim+j] += factor * d
		if a.Edge != NoEdge {
			dst[m.Network.Edges()[a.Edge][1]*m.Dim+j] -= factor * d
		}
	}
}

// AddConstraint adds the block B = stiffness·ddᵀ + curvature·I, where d is a's Direction: at the agent
// or, for an edge, as [B −B; −B B] at its two ends.
func (m *Matrix) AddConstraint(a Normal, stiffness, curvature float64) {
	block := m.Dim * m.Dim
	for i, u := range a.Direction {
		for j, v := range a.Direction {
			value, entry := stiffness*u*v, i*m.Dim+j
			if i == j {
				value += curvature
			}
			m.Own[a.Agent*block+entry] += value
			if a.Edge != NoEdge {
				m.Own[m.Network.Edges()[a.Edge][1]*block+entry] += value
				m.Cross[m.arcs[a.Edge][0]*block+entry] -= value
				m.Cross[m.arcs[a.Edge][1]*block+entry] -= value
			}
		}
	}
}

// ScaleOf returns the geometric mean of the scales of the agents that a constraint binds.
func (m *Matrix) ScaleOf(a Normal, scales []float64) float64 {
	if a.Edge == NoEdge {
		return scales[a.Agent]
	}
	return math.Sqrt(scales[a.Agent]) * math.Sqrt(scales[m.Network.Edges()[a.Edge][1]])
}
