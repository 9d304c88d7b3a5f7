package solvers

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/internal/ldl"
)

// A GameJacobian is the sparse Jacobian of a game's operator (F + Jgᵀλ, −g) in (x, λ).
// Entry k lies in row Rows[k] and column Cols[k], and entries at one place are summed.
type GameJacobian struct {
	Rows, Cols []int
	// Values writes the entries to dst, which it receives zeroed.
	Values func(dst, x, lambda []float64) error
	// Auxiliary is the number of further rows and columns, after those of x and λ. Each stands for a
	// quantity s = S(x, λ, earlier such quantities), such as a sum over the players, that would make the
	// Jacobian dense. Its column holds the partial derivatives in s, and its row those of S − s.
	Auxiliary int
}

// A sparseSystem holds a GameJacobian at one point, and solves for the steps of SparseNewton.
type sparseSystem struct {
	*GameJacobian
	n, m    int
	values  []float64
	byRow   [][]int   // the entries of each row
	units   []float64 // √D, followed by the scales of the auxiliaries
	factors *ldl.Factorization
	entries []float64 // of the symmetric matrix that is factored
}

func newSparseSystem(j *GameJacobian, n, m int) (*sparseSystem, error) {
	if j == nil || j.Values == nil || j.Auxiliary < 0 {
		return nil, errors.New("solvers: SparseNewton needs the game's Sparse Jacobian, with Values and no negative Auxiliary")
	}
	order := n + m + j.Auxiliary
	if err := (pattern{j.Rows, j.Cols}).check("game's Jacobian", order, order); err != nil {
		return nil, err
	}
	s := &sparseSystem{GameJacobian: j, n: n, m: m, values: make([]float64, len(j.Rows)), byRow: make([][]int, order), units: make([]float64, order)}

	// Row i of the Jacobian is unknown 2i of the symmetric system, and column i is unknown 2i + 1.
	var rows, cols []int
	for k, i := range j.Rows {
		s.byRow[i] = append(s.byRow[i], k)
		rows, cols = append(rows, 2*i), append(cols, 2*j.Cols[k]+1)
	}
	for i := range order {
		rows, cols = append(rows, 2*i), append(cols, 2*i+1)
	}
	// Zeros give each such pair the same neighbours, so that it is eliminated together, as one 2×2 pivot.
	for k, i := range j.Rows {
		if c := j.Cols[k]; c != i {
			rows, cols = append(rows, 2*i, 2*i+1, 2*i+1), append(cols, 2*c, 2*c, 2*c+1)
		}
	}
	s.factors, s.entries = ldl.Analyze(2*order, rows, cols), make([]float64, len(rows))
	const maxWork = 2e10 // multiplications: tens of factorisations then take minutes
	s.factors.MaxWork = maxWork
	if work := s.factors.Work(); work > maxWork {
		return nil, fmt.Errorf("solvers: the game's Jacobian fills in, and SparseNewton would take %.0e multiplications a step", work)
	}
	return s, nil
}

func (s *sparseSystem) update(w []float64) error {
	clear(s.values)
	return finiteOr(s.Values(s.values, w[:s.n], w[s.n:]), s.values)
}

// rowSums returns Σⱼ term(Jᵢⱼ)·ofX[j] over the variables for each row i, by the chain rule through the auxiliaries.
func (s *sparseSystem) rowSums(ofX []float64, term func(float64) float64) []float64 {
	ofColumn, sums := make([]float64, len(s.byRow)), make([]float64, len(s.byRow))
	copy(ofColumn, ofX)
	sum := func(i int) float64 {
		for _, k := range s.byRow[i] {
			sums[i] += term(s.values[k]) * ofColumn[s.Cols[k]]
		}
		return sums[i]
	}
	for i := s.n + s.m; i < len(sums); i++ {
		ofColumn[i] = sum(i)
	}
	for i := range s.n + s.m {
		sum(i)
	}
	return sums
}

// measureSensitivities sets the sensitivity Σⱼ |Jᵢⱼ|·sⱼ for each variable and constraint i.
func (s *sparseSystem) measureSensitivities(k *kkt) {
	k.scaling.visit(k.x())
	sums := s.rowSums(k.scaling.updateSizes(k.x(), k.distance < roundoff && k.progress.steps > 0), math.Abs)
	copy(k.scaling.sensitivity, sums[:s.n])
	copy(k.variations, sums[s.n:])
	k.raiseSensitivitiesToF()
}

// equilibrate chooses the metric D. A variable weighs as much as its diagonal entry or, where that
// all but vanishes, as its row or its force. A multiplier weighs as much as its Schur complement.
func (s *sparseSystem) equilibrate(k *kkt, at *state) {
	const vanishing = 1e-8 // relative to the force, which unlike the row is in the variable's own units
	square := func(v float64) float64 { return v * v }
	ones, inverses, length := slices.Repeat([]float64{1}, s.n), make([]float64, s.n), size(at.w[:s.n])
	squaredNorms := s.rowSums(ones, square)
	k.jacobianNorm = math.Sqrt(slices.Max(squaredNorms[:s.n]))
	for i := range s.n {
		diagonal := 0.0
		for _, e := range s.byRow[i] {
			if s.Cols[e] == i {
				diagonal += s.values[e]
			}
		}
		force := math.Abs(at.f[i]) / length
		if k.weights[i] = math.Abs(diagonal); k.weights[i] <= vanishing*force {
			k.weights[i] = cmp.Or(max(math.Sqrt(squaredNorms[i]), force), 1)
		}
		s.units[i], inverses[i] = math.Sqrt(k.weights[i]), 1/k.weights[i]
	}
	complements := s.rowSums(inverses, square)
	heaviest := slices.Max(k.weights[:s.n])
	for j := range s.m {
		i := s.n + j
		k.slopes[j] = usableSlope(math.Sqrt(squaredNorms[i]), at.t[i], length)
		k.weights[i] = max(complements[i], square(k.slopes[j])/heaviest)
		s.units[i] = math.Sqrt(k.weights[i])
	}
	for i := s.n + s.m; i < len(s.units); i++ {
		s.units[i] = 1 / math.Sqrt(cmp.Or(complements[i], 1))
	}
}

// direction returns the d that minimises ‖A·d + residual‖² + σ²‖d‖² in scaled units, where
// A = J·G + I − G and G holds the slopes. It solves, without forming AᵀA,
//
//	⎡ σI   A  ⎤ ⎡r⎤   ⎡−residual⎤
//	⎣ Aᵀ  −σI ⎦ ⎣d⎦ = ⎣    0    ⎦.
//
// The auxiliaries have no σ, so their definitions hold exactly.
func (s *sparseSystem) direction(residual, slopes []float64, sigma float64) ([]float64, error) {
	unknowns := len(residual)
	for k, i := range s.Rows {
		j := s.Cols[k]
		v := s.values[k] / s.units[j]
		if j < unknowns {
			v *= slopes[j]
		}
		if s.entries[k] = v / s.units[i]; i >= unknowns {
			s.entries[k] = v * s.units[i]
		}
	}
	shift, b := make([]float64, 2*len(s.units)), make([]float64, 2*len(s.units))
	for i, slope := range slopes {
		s.entries[len(s.Rows)+i] = 1 - slope
		shift[2*i], shift[2*i+1], b[2*i] = sigma, -sigma, -residual[i]
	}
	if _, err := s.factors.Factor(s.entries, shift); err != nil {
		return nil, err
	}
	s.factors.Solve(b, b)
	d := make([]float64, unknowns)
	for i := range d {
		d[i] = b[2*i+1] / s.units[i]
	}
	return d, finiteOr(nil, d)
}
