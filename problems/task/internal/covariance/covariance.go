// Package covariance gives the standard errors of a maximum-likelihood estimate, from the observed information.
//
// Let H be the Hessian of the Lagrangian of the negative log-likelihood, and let the columns of Z span the
// directions that the active constraints leave free. The covariance of the estimate is
//
//	Z (ZᵀHZ)⁻¹ Zᵀ,
//
// which is H⁻¹ if no constraint is active. It is found from the eigenvectors of ZᵀHZ, since those show which
// variables a singular Hessian leaves undetermined. The others still get their standard errors.
package covariance

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

const (
	// roundoff is the eigenvalue or singular value, relative to the largest, below which it has too few right digits to invert.
	roundoff = 1e-12
	// steadyCurvature is the most that a curvature may change, relative to itself, under one more Newton step.
	// One that changes more owes its size to where the solve stopped, as that of x⁴ does.
	steadyCurvature = 0.1
	// involved is the component of a flat direction, a unit vector, above which a variable takes part in it.
	// A solve's residual of about 1e-9 mixes the other variables in by far less.
	involved = 1e-5
	// stationary is the longest Newton step, in standard errors, from a point that counts as a minimum.
	stationary = 0.01
)

// A Point is a minimum with the constraints that hold it.
type Point struct {
	X, Gradient []float64 // the gradient is the Lagrangian's
	Hessian     *mat.SymDense
	Held        []bool      // the variables that bounds hold
	Normals     [][]float64 // the gradients of the other active constraints

	// HessianAt returns the Hessian at a point nearby.
	HessianAt func(x []float64) (*mat.SymDense, error)
}

// The reasons for which a point has no standard errors.
var (
	ErrIndefinite    = errors.New("the Hessian has a direction of negative curvature, so this is no minimum")
	ErrNotStationary = errors.New("the gradient is not zero here, as at a kink or short of the minimum")
	errFactorisation = errors.New("the Hessian could not be factorised")
)

// StandardErrors returns one number for each variable: zero if it is held, and +∞ if it is undetermined.
func (p *Point) StandardErrors() ([]float64, error) {
	result := make([]float64, len(p.X))
	units := p.units()
	directions, curvatures, err := p.principalDirections(units)
	if directions == nil {
		return result, err
	}
	flat := make([]bool, len(curvatures))
	for k, c := range curvatures {
		flat[k] = math.Abs(c) <= roundoff*max(1, floats.Norm(curvatures, math.Inf(1)))
	}
	var slopes mat.VecDense
	slopes.MulVec(directions.T(), mat.NewVecDense(len(p.X), p.Gradient))
	if err := p.markUnsteady(flat, directions, curvatures, &slopes); err != nil {
		return nil, err
	}

	decrement := 0.0 // gᵀH⁻¹g, the squared length of the Newton step in standard errors
	for k, c := range curvatures {
		if !flat[k] && c < 0 {
			return nil, ErrIndefinite
		}
		if !flat[k] {
			decrement += slopes.AtVec(k) * slopes.AtVec(k) / c
		}
	}
	if math.Sqrt(decrement) > stationary {
		return nil, ErrNotStationary
	}
	for i := range result {
		variance := 0.0 // in the variable's unit
		for k, c := range curvatures {
			if component := directions.At(i, k) / units[i]; !flat[k] {
				variance += component * component / c
			} else if math.Abs(component) > involved {
				variance = math.Inf(1)
			}
		}
		result[i] = units[i] * math.Sqrt(variance)
	}
	return result, nil
}

// units returns for each variable the length in which its curvature is 1. All tests are made in those units,
// so that rescaling a variable changes none of them.
func (p *Point) units() []float64 {
	units := make([]float64, len(p.X))
	for i := range units {
		units[i] = 1 / math.Sqrt(math.Abs(p.Hessian.At(i, i)))
	}
	// A variable with no curvature of its own takes its unit from a constraint that ties it to others.
	for i, unit := range units {
		if !math.IsInf(unit, 0) {
			continue
		}
		units[i] = 1
		for _, normal := range p.Normals {
			if length := scaledLength(normal, units, i); normal[i] != 0 && length > 0 {
				units[i] = length / math.Abs(normal[i])
			}
		}
	}
	return units
}

// scaledLength returns the largest entry of a normal in the variables' units, apart from entry skip and any without a unit.
func scaledLength(normal, units []float64, skip int) (length float64) {
	for j, unit := range units {
		if j != skip && !math.IsInf(unit, 0) {
			length = max(length, math.Abs(normal[j])*unit)
		}
	}
	return length
}

// principalDirections returns the eigenvectors of the Hessian among the free directions, as columns
// that have length 1 in the given units, and their eigenvalues. It returns nil if no direction is free.
func (p *Point) principalDirections(units []float64) (directions *mat.Dense, curvatures []float64, err error) {
	basis, err := p.freeDirections(units)
	if basis == nil {
		return nil, nil, err
	}
	var reduced, vectors mat.Dense
	reduced.Product(basis.T(), p.Hessian, basis)
	size, _ := reduced.Dims()
	var eigen mat.EigenSym
	if !eigen.Factorize(mat.NewSymDense(size, reduced.RawMatrix().Data), true) {
		return nil, nil, errFactorisation
	}
	eigen.VectorsTo(&vectors)
	directions = new(mat.Dense)
	directions.Mul(basis, &vectors)
	return directions, eigen.Values(nil), nil
}

// freeDirections returns a basis, orthonormal in the given units, of the directions that move no held
// variable and are tangent to every constraint. It returns nil if there are none.
func (p *Point) freeDirections(units []float64) (*mat.Dense, error) {
	var free []int
	for i, held := range p.Held {
		if !held {
			free = append(free, i)
		}
	}
	if len(free) == 0 {
		return nil, nil
	}
	// One row of zeros more changes no null space, and serves where there are no constraints.
	normals := mat.NewDense(len(p.Normals)+1, len(free), nil)
	for j, normal := range p.Normals {
		row := normals.RawRowView(j)
		for k, i := range free {
			row[k] = normal[i] * units[i]
		}
		if length := floats.Norm(row, 2); length > 0 {
			floats.Scale(1/length, row)
		}
	}
	var svd mat.SVD
	if !svd.Factorize(normals, mat.SVDFullV) {
		return nil, errFactorisation
	}
	rank := svd.Rank(roundoff)
	if rank == len(free) {
		return nil, nil
	}
	var v mat.Dense
	svd.VTo(&v)
	basis := mat.NewDense(len(p.X), len(free)-rank, nil)
	for k, i := range free {
		floats.ScaleTo(basis.RawRowView(i), units[i], v.RawRowView(k)[rank:])
	}
	return basis, nil
}

// markUnsteady takes a Newton step, and marks as flat each direction whose curvature is another there.
// It takes no step that shows the point to be no minimum, which is for the caller to report.
func (p *Point) markUnsteady(flat []bool, directions *mat.Dense, curvatures []float64, slopes *mat.VecDense) error {
	step := mat.NewVecDense(len(curvatures), nil)
	for k, c := range curvatures {
		if !flat[k] && math.Abs(slopes.AtVec(k)) <= stationary*math.Sqrt(math.Abs(c)) {
			step.SetVec(k, -slopes.AtVec(k)/c)
		}
	}
	var next mat.VecDense
	next.MulVec(directions, step)
	floats.Add(next.RawVector().Data, p.X)
	hessian, err := p.HessianAt(next.RawVector().Data)
	if err != nil {
		return err
	}
	var products mat.Dense
	products.Mul(hessian, directions)
	for k, c := range curvatures {
		there := mat.Dot(directions.ColView(k), products.ColView(k))
		flat[k] = flat[k] || math.Abs(there-c) > steadyCurvature*math.Abs(c)
	}
	return nil
}
