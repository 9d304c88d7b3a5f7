package dense

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/gonum"

	"github.com/gradus-go/gradus/internal/kernel"
)

// Eigh finds the eigenvalues, in ascending order, of the symmetric matrix with the lower triangle of a,
// and their eigenvectors as columns. The largest element of each vector is positive.
func (w *Workspace) Eigh(values, vectors, a []float64, n int) error {
	if n == 0 {
		return nil
	}
	copy(vectors, a)
	v := kernel.RowMajor(vectors, n, n)
	if clearUpper(v); !kernel.Finite(vectors) {
		fillNaN(values)
		fillNaN(vectors)
		return nil
	}
	const workPerRow = 34 // LAPACK's block size and two
	work := grown(&w.terms, workPerRow*n)
	if !(gonum.Implementation{}).Dsyev(lapack.EVCompute, blas.Lower, n, vectors, n, values, work, len(work)) {
		return errors.New("the eigenvalues did not converge")
	}
	columns := kernel.RowMajor(grown(&w.transposed, n*n), n, n)
	assign(columns, v.T())
	for j := range n {
		if c := row(columns, j); c[largest(c)] < 0 {
			kernel.Map(kernel.Neg, c, c, nil, nil)
		}
	}
	assign(v, columns.T())
	return nil
}

// pade holds the coefficients of the Padé approximant of degree 13 to eˣ, which is exact to rounding
// for matrices of a norm up to padeRadius (Higham, 2005).
var pade = [...]float64{
	64764752532480000, 32382376266240000, 7771770303897600, 1187353796428800, 129060195264000,
	10559470521600, 670442572800, 33522128640, 1323241920, 40840800, 960960, 16380, 182, 1,
}

const padeRadius = 4.25

// Expm sets dst to the exponential of a, by scaling and squaring: eᴬ = r(A/2ˢ)^(2ˢ) for the Padé
// approximant r. It takes s from the norms of A⁴ and A⁶, since that of A alone can ask for far more
// squarings than are needed, and each loses accuracy (Al-Mohy and Higham, 2009).
func (w *Workspace) Expm(dst, a []float64, n int) {
	if n == 0 {
		return
	}
	size := n * n
	memory := grown(&w.terms, 7*size+n)
	part := func(k int) []float64 { return memory[k*size:][:size] }
	a1, a2, a4, a6, odd, even, spare := part(0), part(1), part(2), part(3), part(4), part(5), part(6)
	product := func(dst, x, y []float64, accumulate bool) {
		multiply(kernel.RowMajor(dst, n, n), kernel.RowMajor(x, n, n), kernel.RowMajor(y, n, n), accumulate)
	}
	product(a2, a, a, false)
	product(a4, a2, a2, false)
	product(a6, a4, a2, false)
	radius := max(math.Pow(norm(a4, n), 1.0/4), math.Pow(norm(a6, n), 1.0/6))
	if math.IsNaN(radius - radius) {
		fillNaN(dst)
		return
	}
	squarings := int(max(0, math.Ceil(math.Log2(radius/padeRadius))))
	for i := range a1 {
		a1[i], a2[i] = math.Ldexp(a[i], -squarings), math.Ldexp(a2[i], -2*squarings)
		a4[i], a6[i] = math.Ldexp(a4[i], -4*squarings), math.Ldexp(a6[i], -6*squarings)
	}

	// polynomial sets p to c₀ + c₂·A² + … + c₁₂·A¹².
	polynomial := func(p, c []float64) {
		for i := range p {
			p[i] = c[2]*a2[i] + c[4]*a4[i] + c[6]*a6[i]
			spare[i] = c[8]*a2[i] + c[10]*a4[i] + c[12]*a6[i]
		}
		for k := range n {
			p[k*n+k] += c[0]
		}
		product(p, a6, spare, true)
	}
	polynomial(even, pade[1:])
	product(odd, a1, even, false)
	polynomial(even, pade[:])

	// r = (even − odd)⁻¹·(even + odd)
	denominator := memory[6*size:]
	for i := range dst {
		denominator[i], dst[i] = even[i]-odd[i], even[i]+odd[i]
	}
	w.LU(denominator, n)
	w.SolveLU(denominator, false, kernel.RowMajor(dst, n, n))
	for range squarings {
		product(spare, dst, dst, false)
		copy(dst, spare)
	}
}

// norm returns the largest sum of magnitudes along a row.
func norm(a []float64, n int) (most float64) {
	for i := range n {
		sum := 0.0
		for _, v := range a[i*n:][:n] {
			sum += math.Abs(v)
		}
		most = max(most, sum)
	}
	return most
}

func fillNaN(x []float64) {
	for i := range x {
		x[i] = math.NaN()
	}
}
