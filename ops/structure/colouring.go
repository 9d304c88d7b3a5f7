package structure

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/limit"
)

// A Jacobian evaluates ∂y/∂x in few passes, by the colouring of Curtis, Powell and Reid: columns that
// share no row are found together, in one product with their sum. A long row would give all its columns
// different colours, so long rows are found apart, by products from the left with their own colouring.
type Jacobian struct {
	y, x      *graph.Expr
	symmetric bool // y is a gradient, so a long row gives its column too, and only one triangle is wanted
	pattern   [][]int32
	isLong    []bool

	// Estimates, known before the colouring is.
	leastPasses, entries int
}

// PlanJacobian finds the pattern, and sets apart the rows that make the bound on the passes least.
// If symmetric is set, y must be a gradient, and each entry off the diagonal is given once.
func PlanJacobian(y, x *graph.Expr, symmetric bool) *Jacobian {
	j := &Jacobian{y: y, x: x, symmetric: symmetric, pattern: newDependence(x).rows(y), isLong: make([]bool, y.Size())}
	byLength := make([]int, len(j.pattern))
	for i, row := range j.pattern {
		byLength[i], j.entries = i, j.entries+len(row)
	}
	slices.SortStableFunc(byLength, func(a, b int) int { return cmp.Compare(len(j.pattern[b]), len(j.pattern[a])) })

	// The long rows need as many colours as meet in one column, and the rest as many as their longest has entries.
	meeting, most, long := make([]int, j.x.Size()), 0, 0
	for k := 0; k <= len(byLength); k++ {
		var row []int32
		if k < len(byLength) {
			row = j.pattern[byLength[k]]
		}
		if k == 0 || most+len(row) <= j.leastPasses {
			j.leastPasses, long = most+len(row), k
		}
		if hopeless := j.entries > analysisBudget && most > longestSet; hopeless || most > j.leastPasses {
			break
		}
		for _, column := range row {
			meeting[column]++
			most = max(most, meeting[column])
		}
	}
	for _, i := range byLength[:long] {
		j.isLong[i] = true
	}
	return j
}

// Passes returns about how many passes through the graph evaluate the Jacobian.
func (j *Jacobian) Passes() int { return j.leastPasses }

// A pass is one product with the Jacobian.
type pass struct {
	seeds         []int // the entries of the vector that are 1
	entries, from []int // the entries of the Jacobian that it gives, and where they lie in the product
}

// colour returns the passes that find the given entries. Entry k is seeded at seed[k] and read at read[k],
// so two seeds may share a pass unless they are read at one place. Each takes the first colour that is free.
func colour(entries, seed, read []int, seeds, reads int) (passes []pass) {
	const wordBits = 64
	bySeed, taken := make([][]int, seeds), make([][]uint64, reads) // taken is a set of colours for each place
	for _, k := range entries {
		bySeed[seed[k]] = append(bySeed[seed[k]], k)
	}
	for s, own := range bySeed {
		if len(own) == 0 {
			continue
		}
		word, busy := -1, ^uint64(0)
		for busy == ^uint64(0) {
			word, busy = word+1, 0
			for _, k := range own {
				if set := taken[read[k]]; word < len(set) {
					busy |= set[word]
				}
			}
		}
		bit := bits.TrailingZeros64(^busy)
		if word*wordBits+bit == len(passes) {
			passes = append(passes, pass{})
		}
		p := &passes[word*wordBits+bit]
		p.seeds, p.entries = append(p.seeds, s), append(p.entries, own...)
		for _, k := range own {
			set := taken[read[k]]
			set = append(set, make([]uint64, max(0, word+1-len(set)))...)
			set[word] |= 1 << bit
			taken[read[k]], p.from = set, append(p.from, read[k])
		}
	}
	return passes
}

// A sparseFunc writes the entries of a sparse matrix, given x and the other variables.
type sparseFunc = func(dst []float64, at ...[]float64) error

// Compile returns the places of the entries, and the function that evaluates them from x and the other variables.
func (j *Jacobian) Compile(others ...*graph.Expr) (rows, cols []int, evaluate func(dst []float64, at ...[]float64) error, err error) {
	const bytesPerEntry = 160 // here and in the solver's factorisation
	if err := limit.CheckMemory(fmt.Sprintf("a matrix of %d derivatives", j.entries), bytesPerEntry*float64(j.entries)); err != nil {
		return nil, nil, nil, err
	}
	u, v := graph.Var("cotangent", j.y.Shape()...), graph.Var("tangent", j.x.Shape()...)
	tangent := graph.JVP(j.y, j.x, v)
	if tangent.Err() != nil && !j.symmetric { // An op has no second derivative, which products from the left do without.
		j.isLong = slices.Repeat([]bool{true}, len(j.isLong))
	}
	var ofLong, ofShort []int
	for i, row := range j.pattern {
		for _, column := range row {
			switch {
			case j.isLong[i]:
				ofLong = append(ofLong, len(rows))
			case j.symmetric && j.isLong[column]:
				continue
			default:
				ofShort = append(ofShort, len(rows))
			}
			rows, cols = append(rows, i), append(cols, int(column))
		}
	}
	m, n := j.y.Size(), j.x.Size()
	byRows, byColumns := colour(ofLong, rows, cols, m, n), colour(ofShort, cols, rows, n, m)
	if j.symmetric {
		rows, cols = j.keepOneTriangle(rows, cols, byRows, byColumns)
		byRows, byColumns = append(byRows, byColumns...), nil // A product from the left is one from the right.
	}

	variables := append([]*graph.Expr{j.x}, others...)
	fromLeft, err := compilePasses(byRows, u, variables, func() *graph.Expr {
		return graph.VJP([]*graph.Expr{j.y}, []*graph.Expr{u}, []*graph.Expr{j.x})[0]
	})
	if err != nil {
		return nil, nil, nil, err
	}
	fromRight, err := compilePasses(byColumns, v, variables, func() *graph.Expr { return tangent })
	return rows, cols, func(dst []float64, at ...[]float64) error {
		return cmp.Or(fromLeft(dst, at...), fromRight(dst, at...))
	}, err
}

// keepOneTriangle drops the entries whose mirror images are found too, and renumbers the rest in the passes.
func (j *Jacobian) keepOneTriangle(rows, cols []int, passes ...[]pass) (keptRows, keptCols []int) {
	for _, group := range passes {
		for at, p := range group {
			kept := pass{seeds: p.seeds}
			for i, k := range p.entries {
				if cols[k] <= rows[k] || j.isLong[rows[k]] != j.isLong[cols[k]] {
					kept.entries, kept.from = append(kept.entries, len(keptRows)), append(kept.from, p.from[i])
					keptRows, keptCols = append(keptRows, rows[k]), append(keptCols, cols[k])
				}
			}
			group[at] = kept
		}
	}
	return keptRows, keptCols
}

// compilePasses compiles a product with the seed vector, if there are passes to run it for.
// A result that is NaN or infinite is written, and its error is returned after the last pass.
func compilePasses(passes []pass, seed *graph.Expr, variables []*graph.Expr, product func() *graph.Expr) (sparseFunc, error) {
	if len(passes) == 0 {
		return func([]float64, ...[]float64) error { return nil }, nil
	}
	program, err := graph.Compile(append([]*graph.Expr{seed}, variables...), []*graph.Expr{product()})
	vector := make([]float64, seed.Size())
	return func(dst []float64, at ...[]float64) (first error) {
		inputs := append([][]float64{vector}, at...)
		for _, p := range passes {
			clear(vector)
			for _, s := range p.seeds {
				vector[s] = 1
			}
			results, err := program.Run(inputs...)
			if len(results) == 0 {
				return err
			}
			clear(inputs[1:]) // which the program keeps
			for i, k := range p.entries {
				dst[k] = results[0][p.from[i]]
			}
			first = cmp.Or(first, err)
		}
		return first
	}, err
}
