package game

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gradus-go/gradus/graph"
)

// A Symmetry tells whether a game has a potential. It has one exactly if the Jacobian J
// of its pseudo-gradient is symmetric everywhere. J is taken by autodiff at a given point
// and at seeded points round it, so asymmetry is proved, and symmetry only sampled.
type Symmetry struct {
	// Asymmetry is the largest |Jᵢⱼ − Jⱼᵢ| / (|Jᵢⱼ| + |Jⱼᵢ| + 10⁻⁴·max|J|) that was found.
	Asymmetry float64
	// Players are the two whose variables i and j it was found between.
	Players [2]int
}

const (
	// roundingAsymmetry is the most that rounding explains, with a wide margin.
	roundingAsymmetry = 1e-9
	// entryFloor is the share of the largest entry below which an entry may be all rounding.
	entryFloor = 1e-4
)

// HasPotential reports whether the asymmetry is no more than rounding explains.
func (s Symmetry) HasPotential() bool { return s.Asymmetry <= roundingAsymmetry }

// compare takes in Jᵢⱼ and Jⱼᵢ, which lie between the players n and m.
func (s *Symmetry) compare(forth, back, largest float64, n, m int) {
	if a := math.Abs(forth-back) / (math.Abs(forth) + math.Abs(back) + entryFloor*largest); a > s.Asymmetry {
		*s = Symmetry{a, [2]int{min(n, m), max(n, m)}}
	}
}

// probes returns x, and seeded points at several distances from it, which confine
// makes admissible. unit gives the scale of a variable.
func probes(x []float64, unit func(v float64) float64, confine func([]float64)) [][]float64 {
	rng, points := rand.New(rand.NewPCG(1, 1)), [][]float64{x}
	for _, distance := range []float64{0.03, 0.3, 1, 5} {
		point := slices.Clone(x)
		for i := range point {
			point[i] += distance * unit(x[i]) * rng.NormFloat64()
		}
		confine(point)
		points = append(points, point)
	}
	return points
}

func (g *Game) probes(x []float64) [][]float64 {
	return probes(x, g.unit, func(x []float64) {
		for ; g.Stage.Region != nil && len(x) > 0; x = x[g.Stage.Dim:] {
			g.Stage.Region.Project(x[:g.Stage.Dim])
		}
	})
}

// unit returns the scale of a coordinate: the radius, unless that is far larger than its value.
func (g *Game) unit(v float64) float64 { return min(g.Stage.Radius, 1+math.Abs(v)) }

// atFinitePoints calls test at each point. It passes over points outside the domain of the
// graph, and returns the error of the last if all are.
func atFinitePoints(points [][]float64, test func(x []float64) error) (err error) {
	passed := false
	for _, x := range points {
		if err = test(x); err != nil && !isNonFinite(err) {
			return err
		}
		passed = passed || err == nil
	}
	if passed {
		return nil
	}
	return err
}

func isNonFinite(err error) bool {
	var nonFinite *graph.NonFiniteError
	return errors.As(err, &nonFinite)
}
