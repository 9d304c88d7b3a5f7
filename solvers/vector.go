package solvers

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
)

const (
	// epsilon is the spacing of float64 at 1.
	epsilon = 0x1p-52
	// tiny stands in for a divisor of zero. It is near the smallest normal float64.
	tiny = 1e-300
)

// isPowerOfTwo schedules work at doubling intervals, so that its share of a run dwindles.
func isPowerOfTwo(steps int) bool { return steps&(steps-1) == 0 }

func isFinite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }

func allFinite(x []float64) bool {
	for _, v := range x {
		if !isFinite(v) {
			return false
		}
	}
	return true
}

func fill(x []float64, v float64) {
	for i := range x {
		x[i] = v
	}
}

func norm2(x []float64) float64 { return floats.Norm(x, 2) }

func normInf(x []float64) (largest float64) {
	for _, v := range x {
		if a := math.Abs(v); a > largest || math.IsNaN(a) {
			largest = a
		}
	}
	return largest
}

func distance2(x, y []float64) float64 { return floats.Distance(x, y, 2) }

func distanceInf(x, y []float64) float64 { return floats.Distance(x, y, math.Inf(1)) }

// size is the length against which changes in x count as small.
func size(x []float64) float64 { return max(1, normInf(x)) }

// normalize scales v to unit length, and reports false if it is zero.
func normalize(v []float64) bool {
	length := norm2(v)
	if length > 0 {
		floats.Scale(1/length, v)
	}
	return length > 0
}

// removeAlong removes from v its component along a unit vector.
func removeAlong(v, unit []float64) { floats.AddScaled(v, -floats.Dot(v, unit), unit) }

// advance sets dst to P(x + t·d), where P projects onto s.
func advance(dst []float64, s shape, x []float64, t float64, d []float64) {
	floats.AddScaledTo(dst, x, t, d)
	s.project(dst)
}

// gradientMap sets dst to x − P(x − t·g), which is zero just where x is stationary.
func gradientMap(dst []float64, s shape, x []float64, t float64, g []float64) []float64 {
	for i := range dst {
		dst[i] = x[i] - float64(t*g[i])
	}
	s.project(dst)
	for i, p := range dst {
		// Where the set is not in the way, a small step must not be lost against a large x.
		if step := float64(t * g[i]); p == x[i]-step {
			dst[i] = step
		} else {
			dst[i] = x[i] - p
		}
	}
	return dst
}

func newRand(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0x736f6c76657273)) }

// randomDirection returns n numbers of random sign, with magnitudes between 0.5 and 1.5.
func randomDirection(rng *rand.Rand, n int) []float64 {
	d := make([]float64, n)
	for i := range d {
		u := 2*rng.Float64() - 1
		d[i] = u + math.Copysign(0.5, u)
	}
	return d
}
