package solvers

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/gradus-go/gradus/internal/limit"
)

// Constraints are smooth inequalities g(x) ≤ 0, of which the last may be equalities. Each function writes to dst,
// which it receives zeroed. Matrices are flat and row-major.
type Constraints struct {
	Count int
	// Values writes g(x).
	Values func(dst, x []float64) error
	// Gradient writes Jgᵀλ, the gradient of λᵀg(x).
	Gradient func(dst, x, lambda []float64) error
	// Jacobian, which is optional, writes the Count×n matrix Jg for Newton.
	Jacobian func(dst, x []float64) error
	// Hessian, which is optional, writes the n×n Hessian of λᵀg(x) for Newton.
	Hessian func(dst, x, lambda []float64) error
	// Equalities is how many of the Count constraints, the last ones, must equal zero.
	// Their multipliers may have either sign.
	Equalities int
}

// isEquality reports whether constraint j must equal zero.
func (c *Constraints) isEquality(j int) bool { return j >= c.Count-c.Equalities }

// positivePart returns max(0, v) for inequality j, and v for an equality. It makes
// a valid multiplier of any number, and a signed violation of the constraint's value.
func (c *Constraints) positivePart(j int, v float64) float64 {
	if c.isEquality(j) {
		return v
	}
	return max(0, v)
}

// multiplierSet returns the set of valid multipliers.
func (c *Constraints) multiplierSet() Set {
	if c.Equalities == 0 {
		return NonNegative
	}
	lower := make([]float64, c.Count)
	fill(lower[c.Count-c.Equalities:], math.Inf(-1))
	return Box{Lower: lower}
}

func (c *Constraints) count() int {
	if c == nil {
		return 0
	}
	return c.Count
}

func (c *Constraints) check() error {
	switch {
	case c == nil:
		return nil
	case c.Count < 0 || c.Count == 0 && c.Values != nil:
		return fmt.Errorf("solvers: Constraints.Count is %d: give the number of constraints, or nil Constraints for none", c.Count)
	case c.Equalities < 0 || c.Equalities > c.Count:
		return fmt.Errorf("solvers: Constraints.Equalities is %d: it must be from 0 to Count, which is %d", c.Equalities, c.Count)
	case c.Count > 0 && (c.Values == nil || c.Gradient == nil):
		return errors.New("solvers: Constraints need both Values and Gradient")
	}
	const vectors = 8 // of one number for each constraint, that a solve holds
	return limit.CheckMemory(fmt.Sprintf("solvers: keeping %d constraints", c.Count), 8*vectors*float64(c.Count))
}

func (c *Constraints) values(dst, x []float64) error {
	if len(dst) == 0 {
		return nil
	}
	clear(dst)
	return constraintError(c.Values(dst, x), dst)
}

func (c *Constraints) gradient(dst, x, lambda []float64) error {
	clear(dst)
	if normInf(lambda) == 0 {
		return nil
	}
	return constraintError(c.Gradient(dst, x, lambda), dst)
}

func constraintError(err error, result []float64) error {
	if err = finiteOr(err, result); err != nil {
		return fmt.Errorf("constraints: %w", err)
	}
	return nil
}

// variations estimates how much each constraint changes from g, its value at x, when every
// variable moves by its size: ‖sizes∘∇g_j‖. It takes a few random differences, so
// its cost does not grow with the number of constraints.
func (c *Constraints) variations(set shape, x, g, sizes []float64) []float64 {
	const (
		probes = 8    // enough for the order of magnitude, which is all that is needed
		length = 1e-4 // relative to the sizes: short enough for g to be linear, and far above rounding
	)
	rng := newRand(0)
	variations, nearG, near := make([]float64, len(g)), make([]float64, len(g)), make([]float64, len(x))
	for range min(probes, probes*len(g)) {
		displace(near, set, x, length, sizes, rng)
		if c.values(nearG, near) != nil {
			continue
		}
		for j := range variations {
			variations[j] = math.Hypot(variations[j], (nearG[j]-g[j])/length/math.Sqrt(probes))
		}
	}
	return variations
}

// slopes estimates each ‖∇g_j‖ around x, where the values are g, for variables that are alike in scale.
func (c *Constraints) slopes(set shape, x, g []float64) []float64 {
	length := size(x)
	slopes := c.variations(set, x, g, slices.Repeat([]float64{length}, len(x)))
	for j, variation := range slopes {
		slopes[j] = usableSlope(variation/length, g[j], length)
	}
	return slopes
}

// slopesIn estimates each ‖W^(−1/2)∇g_j‖ for the metric W. No one step suits variables whose
// sizes in that metric are far apart, so it takes differences for each band of sizes in turn.
func (c *Constraints) slopesIn(metric []float64, set shape, x, g, sizes []float64) []float64 {
	const bandBits = 8 // sizes within a band differ by less than 2⁸
	bands := map[int][]int{}
	for i, w := range metric {
		size := sizes[i]
		if size <= leastSize {
			size = min(1, 1/math.Sqrt(w))
		}
		band := int(math.Floor(math.Log2(size*math.Sqrt(w)) / bandBits))
		bands[band] = append(bands[band], i)
	}
	slopes, moves := make([]float64, len(g)), make([]float64, len(x))
	for _, band := range slices.Sorted(maps.Keys(bands)) {
		length := math.Ldexp(1, band*bandBits)
		clear(moves)
		for _, i := range bands[band] {
			moves[i] = length / math.Sqrt(metric[i])
		}
		for j, variation := range c.variations(set, x, g, moves) {
			slopes[j] = math.Hypot(slopes[j], variation/length)
		}
	}
	for j, slope := range slopes {
		slopes[j] = cmp.Or(slope, 1)
	}
	return slopes
}

// usableSlope keeps the scale of a constraint positive where its gradient vanishes.
func usableSlope(slope, value, length float64) float64 {
	const negligible = 1e-100 // callers square the slope and divide by it, which must not overflow
	if slope = max(slope, math.Abs(value)/length); slope < negligible {
		return 1
	}
	return slope
}
