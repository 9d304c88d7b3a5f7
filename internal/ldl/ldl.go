// Package ldl solves sparse symmetric indefinite linear systems, and counts the signs of their eigenvalues.
//
// It factors P·S·(A + diag(shift))·S·Pᵀ = L·D·Lᵀ, where S equilibrates the rows, P reduces fill, L is
// unit lower triangular and D has blocks of order 1 and 2. The method is Duff and Reid's multifrontal
// one with threshold pivoting, so the diagonal may hold zeros, as that of a KKT matrix does.
//
//	f := ldl.Analyze(n, rows, cols)       // once for each pattern
//	inertia, err := f.Factor(values, nil) // once for each matrix
//	backwardError := f.Solve(x, b)        // once for each right-hand side
package ldl

import (
	"errors"
	"math"
)

const (
	epsilon = 0x1p-52

	// A pivot is accepted if no entry of L that it gives exceeds 1/threshold. A loose threshold keeps the
	// fill-reducing order, and the strict one takes over once refinement has failed to make up for that.
	looseThreshold  = 1e-6
	strictThreshold = 1e-2

	// poorSolution is the backward error at which the loose threshold is given up.
	poorSolution = 1e-9
	// maxRefinements bounds the steps of iterative refinement, each of which must halve the error.
	maxRefinements = 8
	// equilibrationSweeps is enough for Ruiz's iteration, which halves the exponent of any imbalance in each.
	equilibrationSweeps = 4
	// balancedBits ends that iteration once every row is within 2⁴ of 1, which is close enough for choosing pivots.
	balancedBits = 4
)

// Inertia counts the eigenvalues of each sign. Zero counts the pivots that were lost in rounding.
type Inertia struct{ Positive, Negative, Zero int }

// A Factorization holds the analysis of one pattern, and the factors of the last matrix given.
// It serves one goroutine at a time. Its fields number the variables in the order of elimination.
type Factorization struct {
	// MaxWork, if it is positive, has Factor fail rather than spend more multiplications on one front.
	// Work does not foresee such a front where it is due to delayed pivots.
	MaxWork float64

	order []int // order[k] is the caller's index of variable k
	// The lower triangle by columns: column k has the entries start[k]:start[k+1], the diagonal first.
	start, row []int
	value      []float64 // equilibrated
	slot       []int     // the entry to which each of the caller's values is added
	scale      []float64 // the diagonal of S, in powers of two
	supernodes []supernode

	threshold float64
	factors   factors
	work      frontalWork

	rhs, solution, residual, bound []float64
}

// Analyze orders a symmetric matrix of order n whose entry k lies at (rows[k], cols[k]) and at its mirror
// image. So give each off-diagonal entry once, in either triangle. Entries at one place are summed.
// Analyze panics if an index is out of range.
func Analyze(n int, rows, cols []int) *Factorization {
	vector := func() []float64 { return make([]float64, n) }
	f := &Factorization{
		threshold: looseThreshold,
		scale:     vector(), rhs: vector(), solution: vector(), residual: vector(), bound: vector(),
	}
	neighbours := adjacency(n, rows, cols)
	f.order, f.supernodes = assemblyTree(neighbours, minimumDegree(neighbours))
	f.compress(rows, cols)
	return f
}

// Work returns the number of multiplications in a factorisation that delays no pivot.
func (f *Factorization) Work() (multiplications float64) {
	for _, s := range f.supernodes {
		for rows := s.below; rows < s.below+s.to-s.from; rows++ {
			multiplications += float64(rows) * float64(rows+1) / 2
		}
	}
	return multiplications
}

// PivotStrictly takes the strict threshold from the first. The factors then depend on the matrix alone,
// and not on how earlier solves went.
func (f *Factorization) PivotStrictly() { f.threshold = strictThreshold }

// Factor factors the matrix with the given values, one for each entry of the pattern, and returns its
// inertia. Unless it is nil, shift is added to the diagonal, which regularises the matrix.
func (f *Factorization) Factor(values, shift []float64) (Inertia, error) {
	clear(f.value)
	for k, slot := range f.slot {
		f.value[slot] += values[k]
	}
	if shift != nil {
		for k, i := range f.order {
			f.value[f.start[k]] += shift[i]
		}
	}
	for _, v := range f.value {
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return Inertia{}, errors.New("ldl: the matrix holds NaN or infinity")
		}
	}
	f.equilibrate()
	return f.eliminate()
}

// equilibrate brings the largest entry of each row near 1, by Ruiz's iteration. Powers of two round nothing.
func (f *Factorization) equilibrate() {
	for k := range f.scale {
		f.scale[k] = 1
	}
	factor := f.bound
	for range equilibrationSweeps {
		clear(factor)
		for k := range factor {
			for p := f.start[k]; p < f.start[k+1]; p++ {
				size := math.Abs(f.value[p])
				if size > factor[k] {
					factor[k] = size
				}
				if i := f.row[p]; size > factor[i] {
					factor[i] = size
				}
			}
		}
		balanced := true
		for k, largest := range factor {
			_, exponent := math.Frexp(largest)
			if factor[k] = 1; exponent/2 != 0 {
				factor[k] = math.Ldexp(1, -exponent/2)
			}
			balanced = balanced && max(exponent, -exponent) <= balancedBits
		}
		if balanced {
			return
		}
		for k := range factor {
			f.scale[k] *= factor[k]
			for p := f.start[k]; p < f.start[k+1]; p++ {
				f.value[p] = f.value[p] * factor[k] * factor[f.row[p]]
			}
		}
	}
}

// Solve sets x, which may be b, to the solution of A·x = b for the last matrix factored, with iterative
// refinement. It returns the backward error max |b − Ax|_i/(|A||x| + |b|)_i, which is near 1e-16 for a good
// solution. A zero pivot gives its variable the value zero, so a singular system is solved if it is consistent.
func (f *Factorization) Solve(x, b []float64) float64 {
	for k, i := range f.order {
		f.rhs[k] = f.scale[k] * b[i]
	}
	backwardError := f.refine()
	if !(backwardError <= poorSolution) && f.threshold < strictThreshold {
		f.threshold = strictThreshold
		if _, err := f.eliminate(); err != nil {
			return math.Inf(1)
		}
		backwardError = f.refine()
	}
	for k, i := range f.order {
		x[i] = f.scale[k] * f.solution[k]
	}
	return backwardError
}

// refine solves for rhs, and then for its residuals for as long as that helps.
func (f *Factorization) refine() float64 {
	const exact = 256 * epsilon // a further step would gain too little for its cost
	clear(f.solution)
	copy(f.residual, f.rhs)
	previous := math.Inf(1)
	for step := 0; ; step++ {
		f.factors.solve(f.residual)
		for k, correction := range f.residual {
			f.solution[k] += correction
		}
		backwardError := f.updateResidual()
		if improving := backwardError < previous/2; backwardError <= exact || !improving || step == maxRefinements {
			return backwardError
		}
		previous = backwardError
	}
}

// updateResidual sets the residual of the solution, and returns its backward error.
func (f *Factorization) updateResidual() (backwardError float64) {
	x, largest := f.solution, 0.0
	for k, b := range f.rhs {
		f.residual[k], f.bound[k] = b, math.Abs(b)
		largest = max(largest, math.Abs(x[k]))
	}
	subtract := func(i int, term float64) {
		f.residual[i] -= term
		f.bound[i] += math.Abs(term)
	}
	for k := range x {
		subtract(k, f.value[f.start[k]]*x[k])
		for p := f.start[k] + 1; p < f.start[k+1]; p++ {
			subtract(k, f.value[p]*x[f.row[p]])
			subtract(f.row[p], f.value[p]*x[k])
		}
	}
	// A row whose terms should all be zero is judged against the whole solution (Arioli, Demmel and Duff).
	const negligibleRow = 1e-8
	for k, r := range f.residual {
		if r != 0 {
			backwardError = max(backwardError, math.Abs(r)/(f.bound[k]+negligibleRow*largest))
		}
	}
	return backwardError
}
