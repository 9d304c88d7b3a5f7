// Package markov finds the stationary distribution of a finite Markov chain, and
// solves the equations of its derivatives.
//
// The method is the elimination of Grassmann, Taksar and Heyman (GTH). It removes
// one state after another, each time leaving the chain as it is seen on the states
// that remain. A pivot 1 − P(k,k) is taken as the sum of the row's other entries,
// so nothing is subtracted, and every probability has a small relative error
// however weakly the chain is coupled. The diagonal of P is never read.
package markov

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
)

// leastPivot is the least normal number. A smaller one has lost digits to underflow.
const leastPivot = 0x1p-1022

// Chain holds the factorisation of a chain. It serves one goroutine.
type Chain struct {
	n int

	// The other fields number the states anew: state k is the caller's order[k].
	// They are eliminated from the last down to state 1.
	order []int

	// When state k is eliminated, it is left with probability pivot[k], and then for
	// j < k with probability factors[k][j]. It is entered from i < k with factors[i][k].
	factors, pivot []float64

	pi     []float64
	vector []float64 // scratch, by state
	pairs  []float64 // scratch, by pair of states; made at the first solve
}

// NewChain prepares for chains of n ≥ 1 states.
func NewChain(n int) *Chain {
	return &Chain{
		n: n, order: make([]int, n), factors: make([]float64, n*n),
		pivot: make([]float64, n), pi: make([]float64, n), vector: make([]float64, n),
	}
}

// row returns the first length entries of row i of an n×n matrix.
func (c *Chain) row(matrix []float64, i, length int) []float64 { return matrix[i*c.n:][:length] }

// Factorise takes finite transitions [from][to]. The other methods follow it.
//
// It eliminates next the state that is likeliest to be left. A state of the closed
// class therefore remains to the end, and no multiplier factors[i][k]/pivot[k] exceeds 1.
func (c *Chain) Factorise(p []float64) error {
	copy(c.factors, p)
	for i := range c.n {
		c.order[i], c.factors[i*c.n+i] = i, 0
		c.pivot[i] = kernel.Sum(c.row(c.factors, i, c.n))
	}
	for k := c.n - 1; k > 0; k-- {
		c.swap(k, slices.Index(c.pivot, slices.Max(c.pivot[:k+1])))
		if c.pivot[k] < leastPivot {
			return c.explainSplit(p, c.order[0], c.order[k])
		}
		exits := c.row(c.factors, k, k)
		kernel.Map(kernel.Div, exits, exits, c.pivot[k:k+1], nil)
		for i := range k {
			if entering := c.factors[i*c.n+k]; entering != 0 {
				row := c.row(c.factors, i, k)
				kernel.Axpy(row, entering, exits)
				row[i] = 0
				c.pivot[i] = kernel.Sum(row)
			}
		}
	}
	clear(c.pi)
	c.pi[0] = 1
	c.balance(c.pi)
	kernel.Map(kernel.Div, c.pi, c.pi, []float64{kernel.Sum(c.pi)}, nil)
	return nil
}

// swap exchanges the numbers of two states.
func (c *Chain) swap(a, b int) {
	n, f := c.n, c.factors
	c.order[a], c.order[b] = c.order[b], c.order[a]
	c.pivot[a], c.pivot[b] = c.pivot[b], c.pivot[a]
	for j := range n {
		f[a*n+j], f[b*n+j] = f[b*n+j], f[a*n+j]
	}
	for i := range n {
		f[i*n+a], f[i*n+b] = f[i*n+b], f[i*n+a]
	}
}

// balance overwrites x[k], a flow into state k from outside, with the mass at
// which all that enters k equals what leaves it. The mass x[0] is given.
func (c *Chain) balance(x []float64) {
	for k := 1; k < c.n; k++ {
		for i := range k {
			x[k] += x[i] * c.factors[i*c.n+k]
		}
		x[k] /= c.pivot[k]
	}
}

// explainSplit says why the elimination found no way between two of the caller's states.
func (c *Chain) explainSplit(p []float64, a, b int) error {
	fromA, fromB := c.reachable(p, a), c.reachable(p, b)
	for state := range c.n {
		if fromA[state] && fromB[state] {
			return errors.New("parts of the chain are linked only by probabilities too small for float64")
		}
	}
	return fmt.Errorf("the chain has more than one closed class, so its stationary distribution is not unique: "+
		"no state can be reached from both state %d and state %d", min(a, b), max(a, b))
}

func (c *Chain) reachable(p []float64, from int) []bool {
	reached := make([]bool, c.n)
	reached[from] = true
	for queue := []int{from}; len(queue) > 0; queue = queue[1:] {
		for to, probability := range c.row(p, queue[0], c.n) {
			if probability > 0 && !reached[to] {
				reached[to], queue = true, append(queue, to)
			}
		}
	}
	return reached
}

// Stationary sets dst to the distribution π with πP = π.
func (c *Chain) Stationary(dst []float64) {
	for k, state := range c.order {
		dst[state] = c.pi[k]
	}
}

// Poisson solves Poisson's equation (I − P)h = r − π·r, and sets dst[i][j] to h(j) − h(i).
//
// The back substitution runs on the differences themselves. In a nearly decomposable
// chain h is huge, and subtracting its entries would lose the differences within a block.
func (c *Chain) Poisson(dst, r []float64) {
	n, gain, d := c.n, c.vector, c.pairScratch()
	for k, state := range c.order {
		gain[k] = r[state] - r[c.order[0]] // so that a constant r gives exactly 0
	}
	kernel.Map(kernel.Sub, gain, gain, []float64{kernel.Dot(c.pi, gain)}, nil)
	for k := n - 1; k > 0; k-- {
		gain[k] /= c.pivot[k] // now all that is gained from k until a lower state is entered
		for i := range k {
			gain[i] += c.factors[i*n+k] * gain[k]
		}
	}
	clear(d)
	for k := 1; k < n; k++ { // h(k) = gain(k) + Σⱼ factors[k][j]·h(j)
		row := c.row(d, k, k)
		for j, share := range c.row(c.factors, k, k) {
			if share != 0 {
				kernel.Axpy(row, share, c.row(d, j, k))
			}
		}
		for i := range row {
			row[i] -= gain[k]
			d[i*n+k] = -row[i]
		}
	}
	for i, from := range c.order {
		for j, to := range c.order {
			dst[from*n+to] = d[i*n+j]
		}
	}
}

// Response is the transpose of Poisson. It sets dst to the x with Σx = 0 for which
// x(I − P) is the net inflow of the flows [from][to]. With flows π(i)·dP(i,j), that is dπ.
func (c *Chain) Response(dst, flows []float64) {
	n, x, f := c.n, c.vector, c.pairScratch()
	for i, from := range c.order {
		for j, to := range c.order {
			f[i*n+j] = flows[from*n+to]
		}
	}
	for k := n - 1; k > 0; k-- { // What flows out of k is passed on to the states that k leads to.
		outflow := c.row(f, k, k)
		for i := range outflow {
			outflow[i] -= f[i*n+k]
		}
		x[k] = -kernel.Sum(outflow)
		for j, share := range c.row(c.factors, k, k) {
			if share != 0 {
				kernel.Axpy(c.row(f, j, k), share, outflow)
			}
		}
	}
	x[0] = 0
	c.balance(x)
	kernel.Axpy(x, -kernel.Sum(x), c.pi)
	for k, state := range c.order {
		dst[state] = x[k]
	}
}

func (c *Chain) pairScratch() []float64 {
	if c.pairs == nil {
		c.pairs = make([]float64, c.n*c.n)
	}
	return c.pairs
}
