package scenario

import (
	"math/rand/v2"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/internal/table"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/learn"
	"github.com/gradus-go/gradus/problems/game/model"
)

// gamePayoffs holds the decoder for each key that gives a game its payoff.
var gamePayoffs = []struct {
	key    string
	decode func(n node, stage stageSpec) payoffSpec
}{
	{"coverage", decodeCoverage},
	{"engagement", decodeEngagement},
	{"quadratic", decodeQuadratic},
	{"payoff", decodeScriptPayoff},
}

func decodePayoff(root node, stage stageSpec) (spec payoffSpec) {
	var keys []string
	var found string
	for _, p := range gamePayoffs {
		keys = append(keys, p.key)
		if n := root.get(p.key); n.present() && found != "" {
			n.fail("a game has one payoff, and %s is given too", found)
		} else if n.present() {
			found, spec = p.key, p.decode(n, stage)
		}
	}
	if found == "" {
		root.fail("the game has no payoff; give one of the keys %s", strings.Join(keys, ", "))
	}
	return spec
}

var clusterKeys = []string{"centres", "allocation", "spread", "score", "tradeoff", "informants"}

// decodeClusters reads what coverage and engagement share. The spec lacks only its build.
func decodeClusters(n node, stage stageSpec) (spec payoffSpec, c model.Clusters, informants model.Informants) {
	c.Centres, _ = n.get("centres").points("centre", stage.Dim)
	allocation := n.get("allocation")
	spec.theta = allocation.table(table.Axis{Name: "centre", Size: len(c.Centres) / stage.Dim}).Data
	if c.Total = floats.Sum(spec.theta); n.ok() && (slices.Min(spec.theta) < 0 || c.Total == 0) {
		allocation.fail("give the number of targets at each centre: none negative, and not all zero")
	}
	c.Spread, c.Tradeoff = n.get("spread").nonNegative(), n.get("tradeoff").nonNegative()
	copy(c.Score[:], n.get("score").table(table.Axis{Name: "β₀, β₁, β₂", Size: 3}).Data)
	if i := n.get("informants").only("count", "spread", "radius", "trust"); i.present() {
		informants = model.Informants{
			Count: i.get("count").nonNegative(), Spread: i.get("spread").nonNegative(),
			Radius: i.get("radius").nonNegative(), Trust: i.get("trust").probability(),
		}
	}
	if n.ok() {
		// Shape 1 and rate K/N_R: the mean is an even split, and so is the deviation.
		even := slices.Repeat([]float64{c.Total / float64(len(spec.theta))}, len(spec.theta))
		var err error
		spec.prior, err = belief.Gamma(even, even)
		allocation.check(err)
	}
	spec.sensor = func(s *model.Stage) (learn.Sensor, error) { return learn.Counts(s, c, informants) }
	return spec, c, informants
}

func decodeCoverage(n node, stage stageSpec) payoffSpec {
	spec, clusters, _ := decodeClusters(n.only(clusterKeys...), stage)
	spec.build = func(*model.Stage, []float64, *rand.Rand) (game.Payoff, float64, error) {
		return game.Coverage{Clusters: clusters}, 0, nil
	}
	return spec
}

func decodeEngagement(n node, stage stageSpec) payoffSpec {
	spec, clusters, informants := decodeClusters(n.only(append([]string{"sight"}, clusterKeys...)...), stage)
	base := model.Engagement{Clusters: clusters, Trust: informants.Trust}
	if sight := n.get("sight"); sight.present() {
		base.Sight = sight.positive()
	}
	spec.build = func(_ *model.Stage, theta []float64, rng *rand.Rand) (game.Payoff, float64, error) {
		e := base
		err := e.Sample(theta, rng)
		// Each target adds 2α to the curvature of the exposure, and at most β₁/2 to that of the hits.
		return game.Engagement(e), 5 + (2*e.Tradeoff+max(0, e.Score[1])/2)*float64(len(e.Cluster)), err
	}
	return spec
}

func decodeQuadratic(n node, stage stageSpec) (spec payoffSpec) {
	n.only("theta", "gain", "anchor", "coupling", "noise")
	spec = decodeReadings(n, n.get("theta").or(0).vector("coordinate", stage.Dim))
	q := model.Quadratic{
		Gain:     n.get("gain").or(1).weights(stage.agents, "a number", func(float64) bool { return true }),
		Anchor:   n.get("anchor").or(1).weights(stage.agents, "positive", func(v float64) bool { return v > 0 }),
		Coupling: n.get("coupling").or(0).weights(stage.agents, "zero or more", func(v float64) bool { return v >= 0 }),
	}
	spec.build = func(s *model.Stage, _ []float64, _ *rand.Rand) (game.Payoff, float64, error) {
		var curvature float64 // Gershgorin's bound on the pseudo-gradient's Jacobian
		for agent := range s.Network.Agents() {
			_, anchor, coupling := q.Weights(agent)
			lo, hi := s.Network.Arcs(agent)
			curvature = max(curvature, 2*anchor+4*coupling*float64(hi-lo))
		}
		return game.Quadratic(q), curvature, nil
	}
	return spec
}

// decodeReadings returns a spec, lacking only its build, for agents who read theta with
// the key "noise" as the deviation, and start from a wide Gaussian belief.
func decodeReadings(n node, theta []float64) payoffSpec {
	spec := payoffSpec{theta: theta, family: gaussianFamily}
	noise := n.get("noise").or(1)
	sensor, err := learn.Readings(noise.positive())
	if noise.check(err) {
		spec.prior, err = belief.Gaussian(make([]float64, len(theta)), slices.Repeat([]float64{10}, len(theta)))
		n.check(err)
	}
	spec.sensor = func(*model.Stage) (learn.Sensor, error) { return sensor, nil }
	return spec
}

// weights returns one number for all agents, or one for each. want describes those that are valid.
func (n node) weights(agents int, want string, valid func(float64) bool) []float64 {
	if n.isScalar() && !n.namesFile() {
		agents = 1
	}
	values := n.vector("agent", agents)
	if i := slices.IndexFunc(values, func(v float64) bool { return !valid(v) }); i >= 0 {
		n.fail("got %g; it must be %s", values[i], want)
	}
	return values
}
