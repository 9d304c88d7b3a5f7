package solvers

import (
	"cmp"
	"errors"
	"fmt"
	"math"
)

// Derivatives are the sparse derivatives that the interior-point method needs beside the gradient.
//
// Entry k of a matrix lies in row Rows[k] and column Cols[k], and its function writes it to dst[k],
// which it receives zeroed. Entries at one place are summed.
type Derivatives struct {
	// Jacobian writes the entries of Jg, which has a row for each constraint. It may be nil if there are none.
	Jacobian                   func(dst, x []float64) error
	JacobianRows, JacobianCols []int

	// Hessian writes the entries of the Hessian of weight·f + λᵀg.
	// Give each entry off the diagonal once, in either triangle.
	Hessian                  func(dst, x []float64, weight float64, lambda []float64) error
	HessianRows, HessianCols []int

	// Auxiliary is how many of the variables, the last ones, serve only to state the problem,
	// as a bound on an absolute value does. Runs that differ only in them reach the same optimum.
	Auxiliary int
	// MaxWork, if it is positive, has Minimize refuse a problem whose Newton matrix fills in
	// so much that one factorisation takes more multiplications.
	MaxWork float64
}

func (d *Derivatives) check(variables, constraints int) error {
	jacobian, hessian := pattern{d.JacobianRows, d.JacobianCols}, pattern{d.HessianRows, d.HessianCols}
	if d.Hessian == nil || d.Jacobian == nil && constraints > 0 {
		return errors.New("solvers: Derivatives need a Hessian, and with Constraints a Jacobian")
	}
	if d.Auxiliary < 0 || d.Auxiliary > variables {
		return fmt.Errorf("solvers: Derivatives.Auxiliary is %d: it must be from 0 to %d, the number of variables", d.Auxiliary, variables)
	}
	return cmp.Or(jacobian.check("Jacobian", constraints, variables), hessian.check("Hessian", variables, variables))
}

// A pattern lists the places of the entries of a sparse matrix.
type pattern struct{ rows, cols []int }

func (p pattern) check(name string, rows, cols int) error {
	if len(p.rows) != len(p.cols) {
		return fmt.Errorf("solvers: the %s has %d row and %d column indices: give one of each for every entry", name, len(p.rows), len(p.cols))
	}
	for k, i := range p.rows {
		if j := p.cols[k]; i < 0 || i >= rows || j < 0 || j >= cols {
			return fmt.Errorf("solvers: entry %d of the %s is at (%d, %d), outside its %d×%d", k, name, i, j, rows, cols)
		}
	}
	return nil
}

func (p pattern) transposed() pattern { return pattern{p.cols, p.rows} }

// addProduct adds A·x to dst, where A has the given values.
func (p pattern) addProduct(dst, values, x []float64) {
	for k, i := range p.rows {
		dst[i] += values[k] * x[p.cols[k]]
	}
}

// addMagnitudes adds |A|·|x| to dst.
func (p pattern) addMagnitudes(dst, values, x []float64) {
	for k, i := range p.rows {
		dst[i] += math.Abs(values[k] * x[p.cols[k]])
	}
}

// addSymmetricMagnitudes is addMagnitudes for a symmetric matrix of which one triangle is given.
func (p pattern) addSymmetricMagnitudes(dst, values, x []float64) {
	for k, i := range p.rows {
		j := p.cols[k]
		if dst[i] += math.Abs(values[k] * x[j]); i != j {
			dst[j] += math.Abs(values[k] * x[i])
		}
	}
}
