package lanes

import (
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
)

func numbers(rng *rand.Rand, n int) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = rng.NormFloat64()
	}
	return x
}

func indices(rng *rand.Rand, n, bound int) []int32 {
	index := make([]int32, n)
	for i := range index {
		index[i] = rng.Int32N(int32(bound))
	}
	return index
}

// agree runs a seeded trial on every implementation and compares each with the portable one.
func agree(t *testing.T, trial func(l loops, rng *rand.Rand) []float64) {
	for seed := range uint64(100) {
		want := trial(portable, rand.New(rand.NewPCG(seed, 0)))
		for i, l := range available() {
			if got := trial(l, rand.New(rand.NewPCG(seed, 0))); !floats.EqualApprox(got, want, 1e-13) {
				t.Fatalf("implementation %d, seed %d: got %v, want %v", i, seed, got, want)
			}
		}
	}
}

func TestRowLoopsAgree(t *testing.T) {
	agree(t, func(l loops, rng *rand.Rand) []float64 {
		n, width := rng.IntN(9), Pad(1+rng.IntN(40))
		rows := func() Rows { return Rows{numbers(rng, 5*width), indices(rng, n, 5)} }
		a, b, c := rows(), rows(), rows()
		dst, sums, dots := numbers(rng, n*width+1), numbers(rng, n+1), numbers(rng, n+1)
		l.products(dst, sums[:n], a, b, width)
		l.dots(dots[:n], a, b, c, width)
		l.accumulate(c, numbers(rng, n), a, b, width)
		return slices.Concat(dst, sums, dots, c.Data)
	})
}

func TestStepsAgree(t *testing.T) {
	const size, entries = 12, 40
	agree(t, func(l loops, rng *rand.Rand) (all []float64) {
		n := Fit(1 + rng.IntN(Width))
		g := Graph{indices(rng, size+1, entries), indices(rng, entries, size), numbers(rng, entries*n)}
		slices.Sort(g.Start)
		s := Step{
			Lanes: n, Tape: numbers(rng, 3*size*n), At: size * n,
			Dst: indices(rng, size, size), Src: indices(rng, size, size),
			Rows: indices(rng, rng.IntN(size), size), Stale: indices(rng, rng.IntN(4), size),
			Factors: numbers(rng, 3*n), Factor: indices(rng, size, 3),
		}
		grad := numbers(rng, entries*n)
		l.forward[n/4](&s, &g)
		sum := s.Sum
		s.Dst, s.Src, s.At = s.Src, s.Dst, 2*size*n
		l.backward[n/4](&s, &g, grad)
		for _, place := range slices.Concat(s.Dst, s.Src) {
			all = append(all, float64(place))
		}
		return slices.Concat(all, s.Tape, grad, sum[:], s.Sum[:])
	})
}
