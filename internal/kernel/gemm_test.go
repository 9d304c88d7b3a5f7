package kernel

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func (m Matrix) at(i, j int) *float64 { return &m.Data[i*m.RowStride+j*m.ColStride] }

// laidOut returns a matrix stored by rows, by columns, with gaps, or as one repeated row.
func laidOut(rng *rand.Rand, rows, cols, layout int) Matrix {
	strides := [][2]int{{cols, 1}, {1, rows}, {cols + 3, 1}, {2*cols + 1, 2}, {0, 1}}[layout]
	data := integers(rng, rows*strides[0]+cols*strides[1])
	return Matrix{Data: data, Rows: rows, Cols: cols, RowStride: strides[0], ColStride: strides[1]}
}

func checkGemm(t *testing.T, rng *rand.Rand, rows, depth, cols int) {
	t.Helper()
	a, b := laidOut(rng, rows, depth, rng.IntN(5)), laidOut(rng, depth, cols, rng.IntN(5))
	got, accumulate := laidOut(rng, rows, cols, 2*rng.IntN(2)), rng.IntN(2) == 0
	want := got
	want.Data = slices.Clone(got.Data)
	for i := range rows {
		for j := range cols {
			total := choose(accumulate, *want.at(i, j), 0)
			for k := range depth {
				total += *a.at(i, k) * *b.at(k, j)
			}
			*want.at(i, j) = total
		}
	}
	if Gemm(got, a, b, accumulate); !slices.Equal(got.Data, want.Data) {
		t.Fatalf("%d×%d×%d is wrong with strides (%d, %d) and (%d, %d), accumulate %v",
			rows, depth, cols, a.RowStride, a.ColStride, b.RowStride, b.ColStride, accumulate)
	}
}

func TestGemm(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		rng := seeded()
		for rows := range 14 {
			for cols := range 75 {
				checkGemm(t, rng, rows, rng.IntN(12), cols)
			}
		}
		for range 100 {
			checkGemm(t, rng, 1+rng.IntN(50), rng.IntN(50), 1)
		}
		for range 10 {
			checkGemm(t, rng, maxHeight+7, 5, 9)
			checkGemm(t, rng, 7, 2*maxDepth+5, 45)
		}
	})
}

func TestGemmBitsSurviveSplitting(t *testing.T) {
	const n = 150
	data := integers(seeded(), n*n)
	Map(Sin, data, data, nil, nil)
	a := RowMajor(data, n, n)
	eachSet(t, func(t *testing.T) {
		whole, parts := RowMajor(make([]float64, n*n), n, n), RowMajor(make([]float64, n*n), n, n)
		b := a.T()
		Gemm(whole, a, b, false)
		spans := [][2]int{{0, 1}, {1, 36}, {37, n - 37}}
		for _, rows := range spans {
			for _, cols := range spans {
				dst := parts.block(rows[0], cols[0], rows[1], cols[1])
				left := a.block(rows[0], 0, rows[1], n)
				right := b.block(0, cols[0], n, cols[1])
				Gemm(dst, left, right, false)
			}
		}
		if !slices.Equal(whole.Data, parts.Data) {
			t.Error("the blocks differ from the whole")
		}
	})
}

func TestGemmRefusesMisfits(t *testing.T) {
	square := RowMajor(make([]float64, 9), 3, 3)
	for _, b := range []Matrix{RowMajor(make([]float64, 8), 3, 3), RowMajor(make([]float64, 9), 2, 3)} {
		if panics(func() { Gemm(square, square, b, false) }) == nil {
			t.Errorf("%v passed", b)
		}
	}
}

func BenchmarkGemm(b *testing.B) {
	for _, c := range []struct {
		name                           string
		rows, depth, cols, left, right int
	}{
		{"400x128x128", 400, 128, 128, 0, 0},
		{"400x128x128T", 400, 128, 128, 0, 1},
		{"T128x400x128", 128, 400, 128, 1, 0},
		{"300x36x36", 300, 36, 36, 0, 0},
		{"36x36x2000", 36, 36, 2000, 0, 0},
		{"36x2000x36T", 36, 2000, 36, 0, 1},
		{"30x36x500", 30, 36, 500, 0, 0},
		{"4x4x4", 4, 4, 4, 0, 0},
	} {
		rng := seeded()
		dst := laidOut(rng, c.rows, c.cols, 0)
		left, right := laidOut(rng, c.rows, c.depth, c.left), laidOut(rng, c.depth, c.cols, c.right)
		b.Run(c.name, func(b *testing.B) {
			eachSet(b, func(b *testing.B) {
				for b.Loop() {
					Gemm(dst, left, right, false)
				}
				b.ReportMetric(2*float64(c.rows*c.depth*c.cols)*float64(b.N)/float64(b.Elapsed()), "GFLOP/s")
			})
		})
	}
}
