package activeset

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/gradus-go/gradus/internal/ldl"
)

// checkCurvature tests the second-order condition for each player's minimum: its own block of the Jacobian, which is
// the Hessian of its Lagrangian, must be positive semidefinite along the moves that keep the active set.
// It first tries without the constraints, which is enough wherever the costs are convex.
func (s *System) checkCurvature() (err error) {
	if s.Owners == nil || s.isDiagonallyDominant() {
		return nil
	}
	if s.unconfined == nil {
		if s.unconfined, err = s.newQuadraticForm(false); err != nil {
			return err
		}
	}
	players := s.Owners[len(s.Owners)-1] + 1
	if s.unconfined.isConvex(players) {
		return nil
	}
	confined, err := s.newQuadraticForm(true)
	if err != nil || confined.isConvex(players) {
		return err
	}
	return &CurvatureError{sort.Search(players-1, func(p int) bool { return !confined.isConvex(p + 1) })}
}

// isDiagonallyDominant reports whether Gershgorin's theorem settles the test with no factorisation.
func (s *System) isDiagonallyDominant() bool {
	m := s.matrix
	for i := range s.Variables {
		margin := 0.0
		for _, k := range m.byRow[i] {
			switch j := m.cols[k]; {
			case !m.isKept(k):
			case j >= m.size:
				return false
			case j == i:
				margin += m.values[k]
			case j < s.Variables && s.Owners[j] == s.Owners[i]:
				margin -= math.Abs(m.values[k])
			}
		}
		if margin < 0 {
			return false
		}
	}
	return true
}

// A quadraticForm holds the KKT matrices of all players' own problems, as the blocks of one symmetric matrix.
// A player has a copy of each constraint that it moves. It has a copy of each auxiliary that it moves too, as one more
// variable with its definition as one more constraint. The blocks are positive definite on their constraints' null
// spaces just if the matrix has as many positive eigenvalues as variables (Gould, 1985).
type quadraticForm struct {
	*System
	unknowns []formUnknown
	entries  []formEntry
	factors  *ldl.Factorization
}

// A formUnknown is a player's copy of a column of the Jacobian, or of a row that constrains it.
type formUnknown struct {
	player, index int
	isRow         bool
}

// A formEntry joins two unknowns by an entry of the Jacobian.
type formEntry struct{ row, col, source int }

// maxFormEntries bounds the copies, of which there are n² if each of n constraints involves every player.
const maxFormEntries = 20_000_000

func (s *System) newQuadraticForm(withConstraints bool) (*quadraticForm, error) {
	m, q, numbers := s.matrix, &quadraticForm{System: s}, map[formUnknown]int{}
	for i, p := range s.Owners {
		q.unknowns = append(q.unknowns, formUnknown{p, i, false})
	}
	number := func(u formUnknown) (at int, isNew bool) {
		if u.index < s.Variables {
			return u.index, false
		}
		if at, known := numbers[u]; known {
			return at, false
		}
		numbers[u], q.unknowns = len(q.unknowns), append(q.unknowns, u)
		return numbers[u], true
	}
	movers := make([][]int, m.order) // the players who move each column
	for i := range s.Owners {
		movers[i] = s.Owners[i : i+1]
	}
	constrain := func(i int) {
		// An auxiliary's own entry comes last in its row, once its movers are known.
		for _, k := range m.byRow[i] {
			for _, p := range movers[m.cols[k]] {
				row, isNew := number(formUnknown{p, i, true})
				col, _ := number(formUnknown{p, m.cols[k], false})
				if q.entries = append(q.entries, formEntry{row, col, k}); isNew && i >= m.size {
					movers[i] = append(movers[i], p)
				}
			}
		}
	}
	for i := m.size; i < m.order && len(q.entries) <= maxFormEntries; i++ {
		constrain(i)
	}
	for i := s.Variables; withConstraints && i < m.size && len(q.entries) <= maxFormEntries; i++ {
		if m.isFree(i) {
			constrain(i)
		}
	}
	for i, p := range s.Owners {
		for _, k := range m.byRow[i] {
			if j := m.cols[k]; j < s.Variables && s.Owners[j] == p {
				q.entries = append(q.entries, formEntry{i, j, k})
			} else if col, moves := numbers[formUnknown{p, j, false}]; moves {
				q.entries = append(q.entries, formEntry{i, col, k})
			}
		}
	}
	rows, cols := make([]int, len(q.entries)), make([]int, len(q.entries))
	for k, e := range q.entries {
		rows[k], cols[k] = e.row, e.col
	}
	if len(q.entries) <= maxFormEntries {
		q.factors = ldl.Analyze(len(q.unknowns), rows, cols)
		q.factors.PivotStrictly()
	}
	if q.factors == nil || q.factors.Work() > maxWork {
		return nil, fmt.Errorf("the second derivatives of %d variables are too dense to test for a minimum", s.Variables)
	}
	return q, nil
}

// scale returns the unit of an unknown of the form.
func (q *quadraticForm) scale(u formUnknown) float64 {
	switch m := q.matrix; {
	case u.index < m.size:
		return math.Sqrt(m.rowScale[u.index] * m.colScale[u.index])
	case u.isRow:
		return m.rowScale[u.index]
	default:
		return m.colScale[u.index]
	}
}

// isConvex reports whether so many first players pass the test.
func (q *quadraticForm) isConvex(players int) bool {
	const flat = 1e-9 // curvature that counts as none, relative to the largest; a cost may be linear in its own variables
	m, values, curvature := q.matrix, make([]float64, len(q.entries)), 0.0
	for k, e := range q.entries {
		row, col := q.unknowns[e.row], q.unknowns[e.col]
		if !m.isKept(e.source) || row.player >= players && e.row < q.Variables {
			continue
		}
		values[k] = q.scale(row) * m.values[e.source] * q.scale(col)
		if !row.isRow && e.row != e.col { // An entry and its mirror image are averaged.
			values[k] /= 2
		}
	}
	for k, v := range m.scaled {
		if m.rows[k] < q.Variables && !m.isMultiplier(m.cols[k]) {
			curvature = max(curvature, math.Abs(v))
		}
	}
	shift := make([]float64, len(q.unknowns))
	for at, u := range q.unknowns {
		if u.index < q.Variables {
			shift[at] = flat * cmp.Or(curvature, 1)
		} else if m.isMultiplier(u.index) {
			shift[at] = -redundancyShift
		}
	}
	variables := len(slices.DeleteFunc(slices.Clone(q.unknowns), func(u formUnknown) bool { return u.isRow }))
	inertia, err := q.factors.Factor(values, shift)
	return err == nil && inertia.Positive == variables
}
