package ops

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/limit"
)

// Sparse is an immutable sparse matrix.
type Sparse struct {
	csr        kernel.CSR
	transposed func() *Sparse
}

// Entry is one element of a sparse matrix.
type Entry struct {
	Row, Col int
	Value    float64
}

// NewSparse returns a matrix with the given entries. Those at one place add up, and a zero is kept
// as part of the pattern.
func NewSparse(rows, cols int, entries []Entry) (*Sparse, error) {
	if min(rows, cols) < 0 || max(rows, cols, len(entries)) >= math.MaxInt32 {
		return nil, fmt.Errorf("a sparse matrix cannot be %d×%d with %d entries", rows, cols, len(entries))
	}
	if err := limit.CheckMemory("the sparse matrix", 4*float64(rows+cols)+24*float64(len(entries))); err != nil {
		return nil, err
	}
	byPlace := func(a, b Entry) int { return cmp.Or(cmp.Compare(a.Row, b.Row), cmp.Compare(a.Col, b.Col)) }
	if !slices.IsSortedFunc(entries, byPlace) {
		entries = slices.Clone(entries)
		slices.SortFunc(entries, byPlace)
	}
	m := kernel.CSR{Rows: rows, Cols: cols, Start: make([]int32, rows+1), Values: make([]float64, 0, len(entries))}
	for k, e := range entries {
		if e.Row < 0 || e.Row >= rows || e.Col < 0 || e.Col >= cols {
			return nil, fmt.Errorf("entry (%d, %d) is outside a %d×%d matrix", e.Row, e.Col, rows, cols)
		}
		if math.IsNaN(e.Value - e.Value) {
			return nil, fmt.Errorf("entry (%d, %d) of a sparse matrix is %v", e.Row, e.Col, e.Value)
		}
		if k == 0 || byPlace(entries[k-1], e) != 0 {
			m.Index, m.Values = append(m.Index, int32(e.Col)), append(m.Values, 0)
			m.Start[e.Row+1]++
		}
		m.Values[len(m.Values)-1] += e.Value
	}
	for i := range rows {
		m.Start[i+1] += m.Start[i]
	}
	return newSparse(m), nil
}

func newSparse(m kernel.CSR) *Sparse {
	s := &Sparse{csr: m}
	s.transposed = sync.OnceValue(func() *Sparse {
		t, _ := m.Transpose()
		return &Sparse{t, func() *Sparse { return s }}
	})
	return s
}

// Entries returns the entries by row, and within a row by column.
func (s *Sparse) Entries() []Entry {
	if s.check() != nil {
		return nil
	}
	entries := make([]Entry, 0, len(s.csr.Index))
	for i := range s.csr.Rows {
		for k := s.csr.Start[i]; k < s.csr.Start[i+1]; k++ {
			entries = append(entries, Entry{i, int(s.csr.Index[k]), s.csr.Values[k]})
		}
	}
	return entries
}

func (s *Sparse) check() error {
	if s == nil || s.transposed == nil {
		return errors.New("the sparse matrix was not made by NewSparse")
	}
	return nil
}

// SparseMul returns a·x, for a vector or a matrix x.
func SparseMul(a *Sparse, x *graph.Expr) *graph.Expr { return graph.Apply(sparseMul{a}, x) }

type sparseMul struct{ a *Sparse }

func (sparseMul) String() string { return "SparseMul" }

func (m sparseMul) Shape(args []graph.Shape) (graph.Shape, error) {
	if err := m.a.check(); err != nil {
		return nil, err
	}
	a, x := m.a.csr, args[0]
	if len(x) == 0 || len(x) > 2 || x[0] != a.Cols {
		return nil, fmt.Errorf("shapes %v and %v do not align", graph.Shape{a.Rows, a.Cols}, x)
	}
	return resized(x, 0, a.Rows), nil
}

func (m sparseMul) Kernel(shapes []graph.Shape) graph.Kernel {
	const taskEntries = 1 << 14
	a, width := m.a.csr, shapes[0][1:].Size()
	block := 1 + taskEntries*a.Rows/(1+len(a.Index)*width)
	var dst, x []float64
	task := func(_, task int) {
		first := task * block
		part := a
		part.Rows, part.Start = min(block, a.Rows-first), a.Start[first:]
		sparseProduct(dst[first*width:][:part.Rows*width], part, x, width)
	}
	return func(result []float64, args [][]float64) error {
		dst, x = result, args[0]
		kernel.Parallel((a.Rows+block-1)/block, task)
		return nil
	}
}

func sparseProduct(dst []float64, a kernel.CSR, x []float64, width int) {
	if width == 1 {
		a.MulVec(dst, x)
		return
	}
	clear(dst)
	for i := range a.Rows {
		for k := a.Start[i]; k < a.Start[i+1]; k++ {
			kernel.Axpy(dst[i*width:][:width], a.Values[k], x[int(a.Index[k])*width:][:width])
		}
	}
}

func (m sparseMul) VJP(g, _ *graph.Expr, _ []*graph.Expr, _ []bool) []*graph.Expr {
	return []*graph.Expr{SparseMul(m.a.transposed(), g)}
}

// coordinates returns the row and the column of each entry.
func coordinates(m kernel.CSR) (rows, cols []int) {
	rows, cols = make([]int, len(m.Index)), make([]int, len(m.Index))
	for i := range m.Rows {
		for k := m.Start[i]; k < m.Start[i+1]; k++ {
			rows[k], cols[k] = i, int(m.Index[k])
		}
	}
	return rows, cols
}
