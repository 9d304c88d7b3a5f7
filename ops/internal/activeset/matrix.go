package activeset

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/internal/ldl"
)

const (
	// maxAmplification is the norm of the scaled inverse at which a matrix counts as singular.
	// A solve then keeps no more than four digits.
	maxAmplification = 1e12
	// probeResidual is the share of a random right-hand side that a regular matrix may leave unsolved.
	// A singular one of order n leaves about 1/√n, and a poor scaling shows as a refinement that stops short.
	probeResidual = 1e-10
	// exactResidual is the relative residual at which an iteration has nothing left to gain.
	exactResidual = 1e-15
	// redundancyShift is added to the multipliers' diagonal if active constraints are redundant. Refinement then takes
	// its effect out again. It stands well above rounding, and well below the pivots of independent constraints.
	redundancyShift = 1e-10
	// maxWork is the most multiplications in a factorisation, which then takes about a minute.
	maxWork = 1e11
)

// A matrix is the Jacobian A on an active set, scaled as R·A·C. The row and the column of a held unknown are those
// of the identity, so that one pattern serves every active set. The auxiliaries' rows and columns come last.
type matrix struct {
	variables, size, order int
	rows, cols             []int
	byRow                  [][]int // the entries of each row

	values, sides      []float64 // as they were given
	isSet              bool
	rowScale, colScale []float64
	scaled             []float64

	factors  *ldl.Factorization // of the symmetric matrix [0 A; Aᵀ 0]
	embedded []float64          // its entries
	shift    float64            // on the multipliers' diagonal, in the factors
	krylov   *gmres             // nil if a factorisation is cheap
	iterates bool               // GMRES has solved the probe
}

func newMatrix(p Problem) *matrix {
	size := p.Variables + p.Multipliers
	order, j := size+p.Jacobian.Auxiliary, p.Jacobian
	m := &matrix{
		variables: p.Variables, size: size, order: order, rows: j.Rows, cols: j.Cols, byRow: make([][]int, order),
		values: make([]float64, len(j.Rows)), scaled: make([]float64, len(j.Rows)), sides: make([]float64, order),
		rowScale: make([]float64, order), colScale: make([]float64, order),
	}
	// Row i of A is unknown 2i of the symmetric matrix, and column i is unknown 2i + 1.
	var rows, cols, zeroRows, zeroCols []int
	for k, i := range m.rows {
		c := m.cols[k]
		m.byRow[i], rows, cols = append(m.byRow[i], k), append(rows, 2*i), append(cols, 2*c+1)
		if c != i { // Zeros give each such pair the same neighbours, so that it is eliminated as one 2×2 pivot.
			zeroRows, zeroCols = append(zeroRows, 2*i, 2*i+1, 2*i+1), append(zeroCols, 2*c, 2*c, 2*c+1)
		}
	}
	for i := range order {
		rows, cols = append(rows, 2*i), append(cols, 2*i+1)
	}
	m.factors = ldl.Analyze(2*order, append(rows, zeroRows...), append(cols, zeroCols...))
	m.factors.MaxWork = maxWork
	m.factors.PivotStrictly()
	m.embedded = make([]float64, len(rows)+len(zeroRows))
	m.krylov = newGMRES(order, len(m.rows), m.factors.Work())
	return m
}

func (m *matrix) isFree(i int) bool       { return m.sides[i] == Free }
func (m *matrix) isMultiplier(i int) bool { return m.variables <= i && i < m.size }

// isKept reports whether entry k lies in a free row and a free column.
func (m *matrix) isKept(k int) bool { return m.isFree(m.rows[k]) && m.isFree(m.cols[k]) }

// load takes the entries and the active set, and scales them.
func (m *matrix) load(values, sides []float64) {
	copy(m.values, values)
	copy(m.sides, sides)
	m.isSet, m.iterates, m.shift = false, false, 0
	scale, _ := m.scalings()
	scale()
}

// set makes the matrix ready to solve with, or returns why the equations do not determine the variables.
func (m *matrix) set(ctx context.Context, values, sides []float64) (err error) {
	sameBits := func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }
	if m.isSet && slices.Equal(sides, m.sides[:m.size]) && slices.EqualFunc(values, m.values, sameBits) {
		return nil
	}
	m.load(values, sides)
	for k, v := range values {
		if m.isKept(k) && notFinite(v) {
			return errInfiniteSlope
		}
	}
	if i, found := m.undetermined(); found {
		return &SingularError{i}
	}
	defer func() { m.isSet = err == nil }()
	if m.krylov != nil {
		x := make([]float64, m.order)
		if m.iterates = m.krylov.solve(ctx, m.operator(false), x, m.probe(m.variables), probeResidual); m.iterates {
			return nil
		}
	}
	return m.factorRegular(ctx)
}

// undetermined looks for more variables without curvature than there are constraints and auxiliaries to determine
// them. That makes the matrix singular whatever its values, and would make its factors dense.
func (m *matrix) undetermined() (variable int, found bool) {
	isCurved, excess := make([]bool, m.order), 0
	for k, v := range m.scaled {
		isCurved[m.cols[k]] = isCurved[m.cols[k]] || v != 0 && m.rows[k] < m.variables
	}
	for i := range m.order {
		switch {
		case !m.isFree(i):
		case i >= m.variables:
			excess--
		case !isCurved[i]:
			variable, excess = i, excess+1
		}
	}
	return variable, excess > 0
}

// factorRegular factors the matrix as it is. If that is singular, the fault may lie with redundant constraints,
// or with costs and constraints in very different units, and so it allows for each in turn.
func (m *matrix) factorRegular(ctx context.Context) error {
	if work := m.factors.Work(); work > maxWork && ctx.Err() == nil {
		return fmt.Errorf("the equations are singular or too ill-conditioned for GMRES, and would take %.0e multiplications to factor", work)
	}
	attempts := []func(){func() {}}
	if m.size > m.variables {
		attempts = append(attempts, func() { m.shift = redundancyShift })
	}
	if _, rescale := m.scalings(); m.order > m.variables {
		attempts = append(attempts, rescale)
	}
	singular := new(SingularError)
	for _, prepare := range attempts {
		if err := ctx.Err(); err != nil {
			return err
		}
		prepare()
		if err := m.factor(); err != nil {
			return err
		}
		judged := m.size
		if m.shift != 0 {
			judged = m.variables
		}
		x, b := make([]float64, m.order), m.probe(judged)
		residual := m.solveByFactors(x, b, false)
		amplification := floats.Norm(x[:judged], math.Inf(1))
		const rounding = 1e-15 // of the product A·x, where x is large
		if amplification <= maxAmplification && floats.Norm(residual, math.Inf(1)) <= probeResidual+rounding*amplification {
			return nil
		}
		// A pivot that is nearly zero makes its variable huge, and one that is zero leaves its equation unsolved.
		if singular.Variable = largest(residual[:m.variables]); amplification > maxAmplification {
			singular.Variable = largest(x[:m.variables])
		}
	}
	return singular
}

// largest returns the position of the largest magnitude.
func largest(v []float64) (at int) {
	for i := range v {
		if math.Abs(v[i]) > math.Abs(v[at]) {
			at = i
		}
	}
	return at
}

// probe returns a fixed pseudo-random vector, with magnitudes from ½ to 1 at the free ones among so many first entries.
func (m *matrix) probe(count int) []float64 {
	rng, v := rand.New(rand.NewPCG(1, 1)), make([]float64, m.order)
	for i := range count {
		if u := rng.Float64() - 0.5; m.isFree(i) {
			v[i] = u + math.Copysign(0.5, u)
		}
	}
	return v
}

func (m *matrix) factor() error {
	diagonal := m.embedded[copy(m.embedded, m.scaled):]
	for i := range m.order {
		switch {
		case !m.isFree(i):
			diagonal[i] = 1
		case m.isMultiplier(i):
			diagonal[i] = m.shift
		default:
			diagonal[i] = 0
		}
	}
	_, err := m.factors.Factor(m.embedded, nil)
	return err
}

// operator returns the product with the scaled matrix or its transpose, for vectors that are zero where held.
func (m *matrix) operator(transposed bool) func(dst, x []float64) {
	rows, cols := m.rows, m.cols
	if transposed {
		rows, cols = cols, rows
	}
	return func(dst, x []float64) {
		clear(dst)
		for k, v := range m.scaled {
			dst[rows[k]] += v * x[cols[k]]
		}
	}
}

// solveByFactors solves the scaled system into x, which must be zero, and returns the residual.
// If the factors have a shift, it refines x for as long as each step halves the residual.
func (m *matrix) solveByFactors(x, b []float64, transposed bool) (residual []float64) {
	const maxRefinements = 50 // reach rounding at that rate
	equation, unknown := 0, 1
	if transposed {
		equation, unknown = 1, 0
	}
	residual, both, multiply := slices.Clone(b), make([]float64, 2*m.order), m.operator(transposed)
	for range maxRefinements {
		before := floats.Norm(residual, 2)
		for i, r := range residual {
			both[2*i+equation], both[2*i+unknown] = r, 0
		}
		m.factors.Solve(both, both)
		for i := range x {
			x[i] += both[2*i+unknown]
		}
		multiply(residual, x)
		floats.SubTo(residual, b, residual)
		if after := floats.Norm(residual, 2); m.shift == 0 || !(after < before/2) || after <= exactResidual*floats.Norm(b, 2) {
			break
		}
	}
	return residual
}

// solve is [System.Solve].
func (m *matrix) solve(ctx context.Context, dst, b []float64, transposed bool) error {
	x, scaledB := make([]float64, m.order), make([]float64, m.order)
	ofB, ofX := m.scales(transposed)
	for i, v := range b {
		if m.isFree(i) {
			scaledB[i] = ofB[i] * v
		}
	}
	switch {
	case slices.ContainsFunc(scaledB, notFinite):
		floats.AddConst(math.NaN(), x)
	case m.iterates && m.krylov.solve(ctx, m.operator(transposed), x, scaledB, exactResidual):
	case m.iterates: // The factors may need other scales, so begin again.
		m.iterates, m.isSet = false, false
		if err := m.factorRegular(ctx); err != nil {
			return err
		}
		return m.solve(ctx, dst, b, transposed)
	default:
		m.solveByFactors(x, scaledB, transposed)
	}
	for i := range dst {
		if dst[i] = 0; m.isFree(i) {
			dst[i] = ofX[i] * x[i]
		}
	}
	return nil
}

// scales returns the factors that scale a right-hand side, and that unscale a solution.
func (m *matrix) scales(transposed bool) (ofB, ofX []float64) {
	if transposed {
		return m.colScale, m.rowScale
	}
	return m.rowScale, m.colScale
}
