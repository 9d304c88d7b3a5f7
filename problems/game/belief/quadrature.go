package belief

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"
)

// A Node is one value of θ and its probability. A list of nodes is a discrete belief,
// under which an expectation (eq. 3) is a weighted sum.
type Node struct {
	Theta  []float64
	Weight float64
}

const (
	// maxNodes limits the nodes in all, since each costs an evaluation of the payoffs.
	maxNodes = 1 << 16
	// maxOrder limits the nodes for one entry of θ. It is exact up to degree 31.
	maxOrder = 16
)

// orthogonal is a belief whose entries are independent and have known orthogonal polynomials.
type orthogonal interface {
	// recurrence returns row i of the Jacobi matrix of entry k.
	recurrence(k, i int) (diagonal, below float64)
}

// Quadrature returns at most budget nodes that stand in for b in expectations.
//
// For the built-in families it is a product Gauss rule with n nodes an entry, the largest
// n ≤ 16 that the budget allows, and so exact for polynomials of degree below 2n in each
// entry. For other families, and where the budget is below 2 nodes an entry, it is budget
// equally weighted draws, the same at every call, whose error falls as 1/√budget.
func Quadrature(b Belief, budget int) ([]Node, error) {
	if b == nil {
		return nil, errors.New("there is no belief to take an expectation under")
	}
	if budget < 1 || budget > maxNodes {
		return nil, fmt.Errorf("a quadrature has 1 to %d nodes, not %d", maxNodes, budget)
	}
	order := 1
	for order < maxOrder && math.Pow(float64(order+1), float64(b.Len())) <= float64(budget) {
		order++
	}
	family, ok := b.(orthogonal)
	meanOnly := order == 1 && budget > 1 // a rule of one node ignores the spread, which draws would not
	if !ok || meanOnly {
		return draws(b, budget), nil
	}
	nodes := []Node{{Weight: 1}}
	for k := range b.Len() {
		points, weights, err := gauss(family, k, order)
		if err != nil {
			return nil, err
		}
		nodes = extend(nodes, points, weights)
	}
	return nodes, nil
}

// gauss returns the Gauss rule of entry k, by the method of Golub and Welsch, "Calculation of Gauss
// quadrature rules", Mathematics of Computation 23 (1969). The points are the eigenvalues of the
// tridiagonal Jacobi matrix, and the weights are the squares of its eigenvectors' first components.
func gauss(family orthogonal, k, order int) (points, weights []float64, err error) {
	jacobi := mat.NewSymDense(order, nil)
	for i := range order {
		diagonal, below := family.recurrence(k, i)
		jacobi.SetSym(i, i, diagonal)
		if i > 0 {
			jacobi.SetSym(i, i-1, below)
		}
	}
	var eigen mat.EigenSym
	if !eigen.Factorize(jacobi, true) {
		return nil, nil, fmt.Errorf("entry %d of the belief has no quadrature rule: its parameters are not finite", k)
	}
	var vectors mat.Dense
	eigen.VectorsTo(&vectors)
	for _, v := range vectors.RawRowView(0) {
		weights = append(weights, v*v)
	}
	return eigen.Values(nil), weights, nil
}

// extend returns the product of a rule with a rule for one more entry.
func extend(nodes []Node, points, weights []float64) []Node {
	product := make([]Node, 0, len(nodes)*len(points))
	for _, n := range nodes {
		for i, p := range points {
			product = append(product, Node{append(n.Theta[:len(n.Theta):len(n.Theta)], p), n.Weight * weights[i]})
		}
	}
	return product
}

// draws returns a Monte Carlo rule. Its seed is fixed, so that an expectation is deterministic.
func draws(b Belief, count int) []Node {
	rng := rand.New(rand.NewPCG(1, 1))
	nodes := make([]Node, count)
	for i := range nodes {
		nodes[i] = Node{make([]float64, b.Len()), 1 / float64(count)}
		b.Sample(nodes[i].Theta, rng)
	}
	return nodes
}
