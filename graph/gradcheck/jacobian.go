package gradcheck

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A VectorFunc stores its values at x in y. Its errors mean what those of a [Func] do.
type VectorFunc = func(y, x []float64) error

// A Product stores in dst the product of v with a derivative taken at x.
type Product = func(dst, x, v []float64)

// maxJacobian is the most entries that are judged one by one. The rows share their evaluations,
// so the budget does not limit them, but each entry needs its own extrapolation.
const maxJacobian = 1 << 15

// CheckJacobian judges jacobian, whose entry (i, j) claims to be ∂y[i]/∂x[j], entry by entry as
// [Check] does. Past the budget, or 32,768 entries, it judges the product with a random cotangent.
func CheckJacobian(f VectorFunc, jacobian mat.Matrix, x []float64, settings *Settings) *Report {
	if jacobian == nil {
		return aborted(BadInput, errors.New("the Jacobian is nil"))
	}
	outputs, inputs := jacobian.Dims()
	if inputs != len(x) {
		return aborted(BadInput, fmt.Errorf("the Jacobian has %d columns, but x has %d entries: it needs one row for each output", inputs, len(x)))
	}
	s, failed := vectorSettings(f != nil, outputs, x, settings)
	switch {
	case failed != nil:
		return failed
	case s.affords(outputs, inputs):
		return checkMatrix(f, mat.DenseCopyOf(jacobian), x, s)
	}
	return checkCotangent(f, outputs, func(dst, _, u []float64) {
		mat.NewVecDense(inputs, dst).MulVec(jacobian.T(), mat.NewVecDense(outputs, u))
	}, x, s)
}

// CheckVJP judges vjp, which claims to store vᵀJ for the Jacobian J of f, a function with the
// given number of outputs. It judges a random product and, if it is small, all of J.
func CheckVJP(f VectorFunc, outputs int, vjp Product, x []float64, settings *Settings) *Report {
	s, failed := vectorSettings(f != nil && vjp != nil, outputs, x, settings)
	if failed != nil {
		return failed
	}
	random := func() *Report { return checkCotangent(f, outputs, vjp, x, s) }
	if !s.affords(outputs, len(x)) {
		return random()
	}
	return unlessRefuted(checkMatrix(f, products(vjp, x, identity(outputs), len(x)), x, s), random)
}

// CheckJVP is [CheckVJP] for jvp, which claims to store Jv.
func CheckJVP(f VectorFunc, outputs int, jvp Product, x []float64, settings *Settings) *Report {
	s, failed := vectorSettings(f != nil && jvp != nil, outputs, x, settings)
	if failed != nil {
		return failed
	}
	random := func() *Report { return checkTangent(f, outputs, jvp, x, s) }
	if !s.affords(outputs, len(x)) {
		return random()
	}
	return unlessRefuted(checkMatrix(f, mat.DenseCopyOf(products(jvp, x, identity(len(x)), outputs).T()), x, s), random)
}

// CheckHessian judges hvp, which claims to store the product of the Hessian of f with v, against
// differences of the gradient that f itself returns. [Check] that gradient first.
func CheckHessian(f Func, hvp Product, x []float64, settings *Settings) *Report {
	if f == nil {
		return aborted(BadInput, errNilFunction)
	}
	return CheckVJP(func(grad, x []float64) error {
		_, err := f(grad, x)
		return err
	}, len(x), hvp, x, settings)
}

// vectorSettings validates a check of a vector function. Terms do not apply to one.
func vectorSettings(given bool, outputs int, x []float64, settings *Settings) (Settings, *Report) {
	s := settings.withDefaults(claimTolerance)
	s.Terms = nil
	err := errors.Join(s.validatePoint(x), s.validate(len(x)))
	switch {
	case !given:
		err = errNilFunction
	case outputs < 1:
		err = fmt.Errorf("the function has %d outputs: it needs at least one", outputs)
	case err == nil:
		return s, nil
	}
	return s, aborted(BadInput, err)
}

// affords reports whether a Jacobian can be judged entry by entry. Its rows share evaluations.
func (s *Settings) affords(outputs, inputs int) bool {
	// Building J from products with unit vectors writes outputs² numbers,
	// each far cheaper than the judging of an entry.
	const writesPerEntry = 64
	small := max(outputs*inputs, outputs*outputs/writesPerEntry) <= maxJacobian
	// A column costs as much as its hardest output, for which twice the usual cost is allowed.
	withinBudget := 2*entryCost*inputs <= s.Budget
	return small && withinBudget
}

func identity(n int) mat.Matrix { return mat.NewDiagDense(n, slices.Repeat([]float64{1}, n)) }

// products returns the matrix whose rows, of the given length, are the products with the rows of vs.
func products(product Product, x []float64, vs mat.Matrix, length int) *mat.Dense {
	rows, _ := vs.Dims()
	m := mat.NewDense(rows, length, nil)
	for i := range rows {
		product(m.RawRowView(i), slices.Clone(x), mat.Row(nil, i, vs))
	}
	return m
}

// unlessRefuted returns whole, the report on products with unit vectors, unless a random one fails.
func unlessRefuted(whole *Report, random func() *Report) *Report {
	if whole.Verdict == Fail || whole.Err != nil {
		return whole
	}
	r := random()
	r.Evaluations += whole.Evaluations
	whole.Evaluations = r.Evaluations
	if r.Verdict == Fail {
		r.note("products with unit vectors are right, so the product is not linear in v")
	} else if r.Err == nil {
		return whole
	}
	return r
}

func checkMatrix(f VectorFunc, jacobian *mat.Dense, x []float64, s Settings) *Report {
	outputs, inputs := jacobian.Dims()
	s.Shape, s.Blocks = []int{outputs, inputs}, nil
	p, failed := newProbe(f, outputs, x, s)
	if failed != nil {
		return failed
	}
	j := newJudge(p, jacobian.RawMatrix().Data)
	for i := range x {
		if lower, upper := j.bounds(i); lower == upper {
			continue
		}
		l := j.axis(i)
		for output := 0; output < outputs && j.stopped == nil; output++ {
			j.tryEntry(l, output)
		}
	}
	return j.report()
}

// checkCotangent judges uᵀJ, for a random u, as the gradient of ⟨u, f⟩.
func checkCotangent(f VectorFunc, outputs int, vjp Product, x []float64, s Settings) *Report {
	if err := reserve(outputs, 3*bytesPerFloat); err != nil {
		return aborted(Stopped, err)
	}
	rng := s.random()
	u, y, y0 := make([]float64, outputs), make([]float64, outputs), make([]float64, outputs)
	for i := range u {
		u[i] = math.Copysign(0.5+rng.Float64(), rng.NormFloat64())
	}
	first := true
	projected := func(_, x []float64) (float64, error) {
		clear(y)
		err := f(y, x)
		if first { // at x. Outputs that stay put then add no roundoff to the sum.
			copy(y0, y)
			first = false
		}
		floats.Sub(y, y0)
		return floats.Dot(u, y), err
	}
	r := Check(projected, func(grad, x []float64) { vjp(grad, x, slices.Clone(u)) }, x, &s)
	r.Directions++
	r.note("the entries are those of the product with a random vector")
	return r
}

// checkTangent judges Jv, for a random v, as the Jacobian of t ↦ f(x + t·v).
func checkTangent(f VectorFunc, outputs int, jvp Product, x []float64, s Settings) *Report {
	s.Shape, s.Blocks = nil, nil
	p, failed := newProbe(f, outputs, x, s)
	if failed != nil {
		return failed
	}
	if err := reserve(outputs, bytesPerTrial+bytesPerEntry+2*entryCost*bytesPerFloat); err != nil {
		return aborted(Stopped, err) // the line keeps every output at every step
	}
	l := p.randomLine()
	v, claimed := make([]float64, len(x)), make([]float64, outputs)
	for k, i := range l.entries {
		v[i] = l.weights[k]
	}
	jvp(claimed, slices.Clone(x), v)
	j := newJudge(p, claimed)
	for output := 0; output < outputs && j.stopped == nil; output++ {
		j.judgeSlope(output, l, output)
	}
	r := j.report()
	r.Directions++
	r.note("the entries are those of the product with a random vector")
	return r
}
