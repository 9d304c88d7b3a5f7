package model

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/problems/game/internal/chunk"
)

// Parameters are those of a payoff that ships: Coverage, Engagement or Quadratic.
type Parameters interface {
	// Validate returns an error unless the payoff can be played on s with k entries of θ.
	Validate(s *Stage, k int) error
}

// Clusters describe targets gathered round centres, of which θₖ belong to centre k.
type Clusters struct {
	Centres  []float64  // Zₖ, a row for each entry of θ
	Total    float64    // N_R, the number of targets, whatever θ an agent goes by
	Spread   float64    // σᵣ, the targets' standard deviation about their centre
	Score    [3]float64 // β₀, β₁, β₂
	Tradeoff float64    // α
}

func (c Clusters) validate(s *Stage, k int) error {
	if err := s.Validate(); err != nil {
		return err
	}
	if k < 1 || len(c.Centres) != k*s.Dim {
		return fmt.Errorf("the centres hold %d numbers, but an allocation over %d centres in %d dimensions needs %d rows of %d",
			len(c.Centres), k, s.Dim, k, s.Dim)
	}
	return cmp.Or(
		checkFinite("centres", c.Centres...), checkPositive("the total allocation", c.Total),
		checkNonNegative("spread", c.Spread), checkFinite("score", c.Score[:]...), checkNonNegative("tradeoff", c.Tradeoff),
	)
}

// Coverage rewards an agent for being near large clusters, near its home hₙ, and
// clear of its neighbours:
//
//	sₙₖ = logistic(β₀ − β₁(‖xₙ − Zₖ‖² + 2σᵣ²) + β₂θₖ/N_R)
//	oₙₘ = exp(−‖xₙ − xₘ‖²/2ρ²)
//	fₙ  = Σₖ θₖsₙₖ − α‖xₙ − hₙ‖² − α Σₘ oₙₘ
type Coverage struct{ Clusters }

// Validate implements Parameters.
func (c Coverage) Validate(s *Stage, k int) error { return c.validate(s, k) }

// Engagement is the payoff of the paper's appendix A.2. Agent n values the chance that it
// or a neighbour neutralises each target r that it observes, less its own exposure:
//
//	pᵣ  = μ + (1 − μ)θ_k(r)/N_R
//	zₘᵣ = β₀ − β₁‖xₘ − xᵣ‖² + β₂pᵣ
//	fₙ  = Σᵣ [1 − Πₘ(1 − logistic(zₘᵣ)) − α‖xₙ − xᵣ‖²]
//
// The product is over n and its neighbours, all scored with n's own θ.
type Engagement struct {
	Clusters
	Trust   float64   // μ
	Sight   float64   // an agent observes the targets this near its home; 0 means all
	Targets []float64 // xᵣ, a row for each target
	Cluster []int     // k(r), the centre of each target
}

// Sample draws the targets: for each centre, allocation[k] of them, rounded, from a
// Gaussian about it.
func (e *Engagement) Sample(allocation []float64, rng *rand.Rand) error {
	if rng == nil || len(allocation) == 0 || len(e.Centres)%len(allocation) != 0 {
		return errors.New("sampling targets needs random numbers, and a centre for each entry of the allocation")
	}
	if err := checkNonNegative("allocation", allocation...); err != nil {
		return err
	}
	dim := len(e.Centres) / len(allocation)
	e.Targets, e.Cluster = nil, nil
	for k, count := range allocation {
		if err := limit.CheckMemory("the table of targets", 8*float64(dim+1)*(float64(len(e.Cluster))+count)); err != nil {
			return err
		}
		for range int(math.Round(count)) {
			e.Cluster = append(e.Cluster, k)
			for _, z := range e.Centres[k*dim : (k+1)*dim] {
				e.Targets = append(e.Targets, z+e.Spread*rng.NormFloat64())
			}
		}
	}
	return nil
}

// Observes reports whether the agent with the given home observes target r.
func (e Engagement) Observes(home []float64, r int) bool {
	if r < 0 || r >= len(e.Targets) || (r+1)*len(home) > len(e.Targets) {
		return false
	}
	return e.Sight == 0 || chunk.SquaredDistance(home, e.Targets[r*len(home):]) <= e.Sight*e.Sight
}

// Validate implements Parameters.
func (e Engagement) Validate(s *Stage, k int) error {
	if err := e.validate(s, k); err != nil {
		return err
	}
	if len(e.Cluster) == 0 || len(e.Targets) != len(e.Cluster)*s.Dim {
		return fmt.Errorf("engagement needs one or more targets, each with a cluster, but has %d coordinates and %d clusters",
			len(e.Targets), len(e.Cluster))
	}
	for r, c := range e.Cluster {
		if c < 0 || c >= k {
			return fmt.Errorf("target %d belongs to cluster %d, but the clusters are 0 to %d", r, c, k-1)
		}
	}
	pairs := float64(s.Network.Agents()+len(s.Network.to)) * float64(len(e.Cluster))
	return cmp.Or(
		checkTrust(e.Trust), checkNonNegative("sight", e.Sight), checkFinite("targets", e.Targets...),
		limit.CheckMemory("scoring every target for every agent and neighbour", 8*pairs*float64(4+2*s.Dim)),
	)
}

func checkTrust(trust float64) error {
	if !(trust >= 0 && trust <= 1) {
		return fmt.Errorf("trust must lie between 0 and 1, not %g", trust)
	}
	return nil
}

// Quadratic is a game whose equilibrium is known in closed form. θ has an entry for each
// coordinate, and
//
//	fₙ = wₙ θ·xₙ − aₙ‖xₙ − hₙ‖² − bₙ Σₘ ‖xₙ − xₘ‖²
//
// Each weight holds one number for all agents, or one for each. The game has a
// potential if all agents have the same coupling.
type Quadratic struct {
	Gain     []float64 // w
	Anchor   []float64 // a > 0
	Coupling []float64 // b ≥ 0
}

// Weights returns wₙ, aₙ and bₙ. A weight that is missing is NaN.
func (q Quadratic) Weights(n int) (gain, anchor, coupling float64) {
	of := func(weights []float64) float64 {
		if n < 0 || len(weights) == 0 {
			return math.NaN()
		}
		return weights[min(n, len(weights)-1)]
	}
	return of(q.Gain), of(q.Anchor), of(q.Coupling)
}

// Validate implements Parameters.
func (q Quadratic) Validate(s *Stage, k int) error {
	if err := s.Validate(); err != nil {
		return err
	}
	if k != s.Dim {
		return fmt.Errorf("θ has %d entries, but the quadratic game needs one for each of the %d coordinates", k, s.Dim)
	}
	sized := func(name string, weights []float64) error {
		if n := s.Network.Agents(); len(weights) != 1 && len(weights) != n {
			return fmt.Errorf("%s has %d entries: give one, or one for each of the %d agents", name, len(weights), n)
		}
		return nil
	}
	return cmp.Or(
		sized("gain", q.Gain), sized("anchor", q.Anchor), sized("coupling", q.Coupling),
		checkFinite("gain", q.Gain...), checkPositive("anchor", q.Anchor...), checkNonNegative("coupling", q.Coupling...),
	)
}

// Informants live round the centres, in proportion to θ, and report the targets they see.
type Informants struct {
	Count  float64 // N_C
	Spread float64 // σ_c
	Radius float64 // ρ̄, the distance from which they are heard
	Trust  float64 // μ
}

// Validate returns an error for a negative number, or a trust above 1.
func (i Informants) Validate() error {
	return cmp.Or(checkNonNegative("the informants' count", i.Count), checkNonNegative("the informants' spread", i.Spread),
		checkNonNegative("the informants' radius", i.Radius), checkTrust(i.Trust))
}
