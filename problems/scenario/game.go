package scenario

import (
	"math/rand/v2"
	"slices"

	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/learn"
	"github.com/gradus-go/gradus/problems/game/model"
)

// Game is a game on a network, as a file describes it. Its homes, its targets and θ
// may be random, so each seed gives a game of its own. It is safe for concurrent use.
type Game struct {
	// Learning holds the keys "steps", "penalty" and "learning".
	Learning learn.Settings

	stage     stageSpec
	payoff    payoffSpec
	beliefs   []belief.Belief // nil unless the file gives them
	nodes     int
	curvature float64 // zero leaves it to the payoff
	features  float64 // the M of Theorem 3; zero leaves it to the payoff
	drawTheta bool
	leader    *game.Leader // nil unless the file has one; it lacks its game
}

// payoffSpec is what the key of a payoff decodes to.
type payoffSpec struct {
	theta  []float64
	prior  belief.Belief // unless the file gives beliefs
	family int           // of the beliefs that suit the sensor: an index of beliefFamilies

	// build returns the payoff, and the curvature that steps allow for; zero is the default.
	build  func(s *model.Stage, theta []float64, rng *rand.Rand) (p game.Payoff, curvature float64, err error)
	sensor func(s *model.Stage) (learn.Sensor, error)
}

// The random streams of a seed. They are apart so that a change to one part of a
// scenario leaves the draws for the others as they were.
const (
	homeStream = iota + 1
	thetaStream
	payoffStream
)

func stream(seed, use uint64) *rand.Rand {
	mixed := rand.New(rand.NewPCG(seed, use))
	return rand.New(rand.NewPCG(mixed.Uint64(), mixed.Uint64()))
}

// Draw returns the game of a seed. If the file gives beliefs, it is the belief-dependent game.
func (g *Game) Draw(seed uint64) (*game.Game, error) {
	drawn, _, err := g.draw(seed)
	return drawn, err
}

func (g *Game) draw(seed uint64) (drawn *game.Game, curvature float64, err error) {
	stage, err := g.stage.draw(stream(seed, homeStream))
	if err != nil {
		return nil, 0, err
	}
	drawn = &game.Game{Stage: stage, Theta: slices.Clone(g.payoff.theta), Penalty: g.Learning.Penalty, Beliefs: g.beliefs, Nodes: g.nodes}
	if g.drawTheta {
		g.priors()[0].Sample(drawn.Theta, stream(seed, thetaStream))
	}
	if drawn.Payoff, curvature, err = g.payoff.build(stage, drawn.Theta, stream(seed, payoffStream)); err != nil {
		return nil, 0, err
	}
	return drawn, curvature, drawn.Validate()
}

func (g *Game) priors() []belief.Belief {
	if g.beliefs != nil {
		return g.beliefs
	}
	return []belief.Belief{g.payoff.prior}
}

// World returns the game of a seed as agents learn it, with gradients by the given route.
// If the file gives beliefs, they are the agents' priors.
func (g *Game) World(seed uint64, route game.Route) (*learn.World, error) {
	drawn, curvature, err := g.draw(seed)
	if err != nil {
		return nil, err
	}
	w := &learn.World{Stage: drawn.Stage, Theta: drawn.Theta, Priors: g.priors(), Curvature: curvature, Restrict: drawn.Restriction(route)}
	if g.curvature > 0 {
		w.Curvature = g.curvature
	}
	if w.FeatureBounds = drawn.FeatureBounds(); g.features > 0 {
		w.FeatureBounds = []float64{g.features}
	}
	if w.Sensor, err = g.payoff.sensor(drawn.Stage); err != nil {
		return nil, err
	}
	if w.Payoffs, err = drawn.Evaluator(route); err != nil {
		return nil, err
	}
	return w, nil
}

func decodeGame(s *Scenario, root node) {
	keys := []string{"kind", "radius", "box", "ball", "homes", "edges", "penalty", "steps", "learning", "beliefs", "leader"}
	for _, p := range gamePayoffs {
		keys = append(keys, p.key)
	}
	g := &Game{stage: decodeStage(root.only(keys...))}
	if !root.ok() {
		return
	}
	if g.payoff = decodePayoff(root, g.stage); !root.ok() {
		return
	}
	g.decodeBeliefs(root.get("beliefs"))
	g.decodeLearning(root)
	g.leader = decodeLeader(root, g.stage)
	s.Game = g
}
