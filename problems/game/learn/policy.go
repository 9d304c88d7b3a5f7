package learn

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gradus-go/gradus/problems/game/belief"
)

// A Policy says which θ an agent acts on.
type Policy string

// The policies.
const (
	Thompson      Policy = "thompson"       // a draw from the belief
	Greedy        Policy = "greedy"         // the belief's mean
	UCB           Policy = "ucb"            // the mean plus √(2 ln(t + 2)) standard deviations
	EpsilonGreedy Policy = "epsilon-greedy" // a draw from the prior one time in ten, or else the mean
	Full          Policy = "full"           // the true θ, with no signals or messages
)

// epsilon is the chance that EpsilonGreedy explores. One in ten is the customary value.
const epsilon = 0.1

func (p Policy) validate() error {
	if known := []Policy{Thompson, Greedy, UCB, EpsilonGreedy, Full}; !slices.Contains(known, p) {
		return fmt.Errorf("unknown policy %q: choose from %v", string(p), known)
	}
	return nil
}

// pick sets guess to the θ to act on in step t. Full has no need of it.
func (p Policy) pick(guess []float64, posterior, prior belief.Belief, t int, rng *rand.Rand) {
	var optimism float64
	switch {
	case p == Thompson:
		posterior.Sample(guess, rng)
		return
	case p == EpsilonGreedy && rng.Float64() < epsilon:
		prior.Sample(guess, rng)
		return
	case p == UCB: // the bonus of UCB1, with t shifted so that it is positive in the first step
		optimism = math.Sqrt(2 * math.Log(float64(t+2)))
	}
	for k := range guess {
		mean, deviation := posterior.Moments(k)
		guess[k] = mean + optimism*deviation
	}
}
