package kernel

import (
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// eachSet runs test on every instruction set that the processor has.
func eachSet[T interface{ Run(string, func(T)) bool }](t T, test func(T)) {
	defer func() { active = detect() }()
	for set := range detect() + 1 {
		active = set
		t.Run([]string{"portable", "AVX2", "AVX512"}[set], test)
	}
}

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

// integers returns small whole numbers, whose sums and products are exact in any order.
func integers(rng *rand.Rand, n int) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = float64(rng.IntN(41) - 20)
	}
	return x
}

// ulps counts the steps from a to b. NaNs are equal, and zeros of opposite signs are far apart.
func ulps(a, b float64) uint64 {
	x, y := math.Float64bits(a), math.Float64bits(b)
	switch {
	case math.IsNaN(a) && math.IsNaN(b):
		return 0
	case math.IsNaN(a) || math.IsNaN(b):
		return math.MaxUint64
	}
	return max(x, y) - min(x, y)
}

func panics(f func()) (value any) {
	defer func() { value = recover() }()
	f()
	return nil
}

func TestRows(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		rng := seeded()
		for n := range 100 {
			// The spare elements show a read or a write past the end.
			a, b, c := integers(rng, n+8), integers(rng, n+8), integers(rng, n+8)
			var total, product, most float64
			axpy, mul, mulAdd := slices.Clone(c), slices.Clone(c), slices.Clone(c)
			for i := range n {
				total, product, most = total+a[i], product+a[i]*b[i], max(most, math.Abs(a[i]))
				axpy[i], mul[i], mulAdd[i] = c[i]+3*a[i], a[i]*b[i], c[i]+3*a[i]*b[i]
			}
			gives := func(want []float64, f func(dst []float64)) bool {
				dst := slices.Clone(c)
				f(dst[:n])
				return slices.Equal(dst, want)
			}
			for name, ok := range map[string]bool{
				"Sum":            Sum(a[:n]) == total,
				"Dot":            Dot(a[:n], b) == product,
				"MaxAbs":         MaxAbs(a[:n]) == most,
				"Finite":         Finite(a[:n]),
				"Axpy":           gives(axpy, func(dst []float64) { Axpy(dst, 3, a) }),
				"MulAdd":         gives(mulAdd, func(dst []float64) { MulAdd(dst, 3, a, b) }),
				"MulSum":         gives(mul, func(dst []float64) { MulSum(dst, a, b) }),
				"MulSum's total": MulSum(make([]float64, n), a, b) == product,
			} {
				if !ok {
					t.Errorf("%s is wrong at length %d", name, n)
				}
			}
		}
	})
}

func TestNonFiniteIsSeenAnywhere(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		for _, bad := range []float64{math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1)} {
			for i := range 45 {
				a := slices.Repeat([]float64{-math.MaxFloat64}, 45)
				a[i] = bad
				if got := MaxAbs(a); Finite(a) || ulps(got, math.Abs(bad)) != 0 {
					t.Errorf("%v at %d: MaxAbs = %v, Finite = %v", bad, i, got, Finite(a))
				}
			}
		}
	})
}

func TestCSR(t *testing.T) {
	m := CSR{Rows: 3, Cols: 4, Start: []int32{0, 2, 2, 5}, Index: []int32{1, 3, 0, 1, 3}, Values: []float64{1, 2, 3, 4, 5}}
	got := make([]float64, 4)
	if m.MulVec(got, []float64{1, 10, 100, 1000}); !slices.Equal(got, []float64{2010, 0, 5043, 0}) {
		t.Errorf("m·x = %v", got)
	}
	transpose, source := m.Transpose()
	if transpose.MulVec(got, []float64{1, 10, 100}); !slices.Equal(got, []float64{300, 401, 0, 502}) {
		t.Errorf("mᵀ·x = %v", got)
	}
	if !slices.Equal(source, []int32{2, 0, 3, 1, 4}) {
		t.Errorf("source = %v", source)
	}
	full := CSR{Rows: 2, Cols: 2, Start: []int32{0, 2, 4}, Index: []int32{0, 1, 0, 1}, Values: []float64{1, 2, 3, 4}}
	if full.MulVec(got, []float64{1, 10}); !slices.Equal(got[:2], []float64{21, 43}) {
		t.Errorf("full·x = %v", got[:2])
	}
	m.Values = nil
	if bare, _ := m.Transpose(); bare.Values != nil || !slices.Equal(bare.Index, []int32{2, 0, 2, 0, 2}) {
		t.Errorf("transposed pattern = %v", bare)
	}
}

// The generator's register allocator reaches silently for registers that only
// AVX-512 has, which a processor with both sets would not reveal.
func TestAVX2RoutinesNeedNoAVX512(t *testing.T) {
	text, err := os.ReadFile("vector_amd64.s")
	if err != nil {
		t.Fatal(err)
	}
	wide := regexp.MustCompile(`AVX512\w*|\b([XY](1[6-9]|[23]\d)|[ZK]\d+)\b`)
	routines := 0
	for _, routine := range strings.Split(string(text), "// func ")[1:] {
		if name, _, _ := strings.Cut(routine, "("); strings.HasSuffix(name, "AVX2") {
			routines++
			if use := wide.FindString(routine); use != "" {
				t.Errorf("%s uses %s", name, use)
			}
		}
	}
	if routines == 0 {
		t.Error("found no AVX2 routine")
	}
}

func TestKernelsDoNotAllocate(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		if n := testing.AllocsPerRun(20, func() {
			var a, b [36]float64
			Map(Add, a[:], b[:], []float64{1}, nil)
			Axpy(a[:], Dot(a[:], b[:]), b[:])
			Gemm(RowMajor(a[:], 6, 6), RowMajor(b[:], 6, 6), RowMajor(b[:], 6, 6).T(), false)
		}); n > 0 {
			t.Errorf("%v allocations, want none", n)
		}
	})
}

func BenchmarkRow36(b *testing.B) {
	x, y, z := integers(seeded(), 36), integers(seeded(), 36), make([]float64, 36)
	eachSet(b, func(b *testing.B) {
		for b.Loop() {
			MulSum(z, x, y)
		}
	})
}

func TestMoveRows(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		rng := seeded()
		for width := range 45 {
			const step = 47
			dst := Rows{integers(rng, 3*step), step, []int32{2, 0, 2}}
			src := Rows{integers(rng, 4*width), width, []int32{1, 3, 0}}
			add, want := width%2 == 0, slices.Clone(dst.Data)
			for e, row := range dst.At {
				for k := range width {
					at := &want[int(row)*step+k]
					*at = choose(add, *at, 0) + src.Data[int(src.At[e])*width+k]
				}
			}
			if MoveRows(dst, src, width, add); !slices.Equal(dst.Data, want) {
				t.Fatalf("width %d: got %v, want %v", width, dst.Data, want)
			}
		}
	})
}
