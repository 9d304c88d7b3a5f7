package learn

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
)

// A Sensor draws the signal of an agent at x from the true θ. It fills signal with a piece
// of evidence for each entry of θ, and returns the index of the piece that the agent sends
// its neighbours. It is called concurrently, and must take all its randomness from rng.
type Sensor func(signal []belief.Evidence, x, theta []float64, rng *rand.Rand) (shared int)

// Counts returns the sensor of agents that count the targets of each cluster, for Gamma
// beliefs: yₖ ~ Poisson(θₖeₖ), at the exposure
//
//	eₖ = qₖ(ρ, σᵣ) + μ(N_C/N_R)·qₖ(ρ̄, σ_c),
//	qₖ(r, σ) = r²/(r² + 2σ²)·exp(−‖x − Zₖ‖²/(r² + 2σ²)).
//
// Agents share their count of the nearest cluster.
func Counts(s *model.Stage, c model.Clusters, informants model.Informants) (Sensor, error) {
	if err := cmp.Or(s.Validate(), informants.Validate()); err != nil {
		return nil, err
	}
	if err := (model.Coverage{Clusters: c}).Validate(s, len(c.Centres)/s.Dim); err != nil {
		return nil, err
	}
	direct := newGaussianKernel(1, s.Radius, c.Spread)
	reported := newGaussianKernel(informants.Trust*informants.Count/c.Total, informants.Radius, informants.Spread)
	return func(signal []belief.Evidence, x, theta []float64, rng *rand.Rand) (nearest int) {
		least := math.Inf(1)
		for k := range min(len(theta), len(c.Centres)/len(x)) {
			squared := chunk.SquaredDistance(x, chunk.Row(c.Centres, k, len(x)))
			if squared < least {
				nearest, least = k, squared
			}
			signal[k] = belief.Evidence{Entry: k, Weight: direct.at(squared) + reported.at(squared)}
			if rate := theta[k] * signal[k].Weight; rate > 0 && rate <= math.MaxFloat64 {
				signal[k].Sum = distuv.Poisson{Lambda: rate, Src: rng}.Rand()
			}
		}
		return nearest
	}, nil
}

// A gaussianKernel is the exposure height·exp(rate·d²) at the distance d from a centre.
type gaussianKernel struct{ height, rate float64 }

func newGaussianKernel(weight, radius, spread float64) gaussianKernel {
	if radius*radius == 0 {
		return gaussianKernel{}
	}
	width := radius*radius + 2*spread*spread
	return gaussianKernel{weight * radius * radius / width, -1 / width}
}

func (f gaussianKernel) at(squared float64) float64 { return f.height * math.Exp(f.rate*squared) }

// Readings returns the sensor of agents that read every entry of θ with Gaussian noise of
// the given standard deviation, for Gaussian beliefs. They share one reading, picked at random.
func Readings(noise float64) (Sensor, error) {
	precision := 1 / (noise * noise)
	if !(noise > 0 && precision > 0) || math.IsInf(precision, 1) {
		return nil, fmt.Errorf("noise must be positive and finite, not %g", noise)
	}
	return func(signal []belief.Evidence, _, theta []float64, rng *rand.Rand) int {
		for k, v := range theta {
			signal[k] = belief.Evidence{Entry: k, Sum: (v + noise*rng.NormFloat64()) * precision, Weight: precision}
		}
		return rng.IntN(len(theta))
	}, nil
}
