package external

import (
	"maps"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/problems/external/internal/protocol"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/model"
	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/mdp"
	"github.com/gradus-go/gradus/problems/task"
)

// A description is the dictionary that a program's set_problem is given. Users' code depends on its
// keys, which docs/external.md lists, so they can be added to but never changed.
type description []protocol.Array

// describe returns the numbers of a task, as --set and --scale have left them.
func describe(t task.Task) description {
	var d description
	d.add("start", t.Start(), t.Shape()...)
	switch t := t.(type) {
	case *task.Incentive:
		d.incentive(t.Scenario.Incentive)
	case *task.Game:
		d.game(t.Drawn)
	case *task.Leader:
		d.game(t.Drawn.Game)
	case *task.Script:
		constants := t.Scenario.Script.Constants
		for _, name := range slices.Sorted(maps.Keys(constants)) {
			d.number(name, constants[name])
		}
	}
	return d
}

func (d *description) add(name string, values []float64, shape ...int) {
	*d = append(*d, protocol.Array{Name: name, Type: protocol.Double, Shape: shape, Values: values})
}

func (d *description) number(name string, value float64) { d.add(name, []float64{value}) }

func (d *description) vector(name string, values []float64) { d.add(name, values, len(values)) }

func (d *description) integers(name string, values []int, shape ...int) {
	a := protocol.Array{Name: name, Type: protocol.Integer, Shape: shape}
	for _, v := range values {
		a.Values = append(a.Values, float64(v))
	}
	*d = append(*d, a)
}

func (d *description) incentive(p *incentive.Problem) {
	followers, err := mdp.NormalizeOver(p.Followers, p.Horizon)
	if err != nil {
		return // the task reports that itself
	}
	types := len(followers)
	states, actions, symbols := followers[0].Dims()
	var rewards, emissions, initial, priors, discounts, temperatures, policyTemperatures []float64
	for _, f := range followers {
		rewards = append(rewards, mat.DenseCopyOf(f.Rewards).RawMatrix().Data...)
		emissions = append(emissions, mat.DenseCopyOf(f.Emissions).RawMatrix().Data...)
		initial, priors, discounts = append(initial, f.Initial...), append(priors, f.Prior), append(discounts, f.Discount)
		temperature, policyTemperature := p.Temperatures(f)
		temperatures, policyTemperatures = append(temperatures, temperature), append(policyTemperatures, policyTemperature)
	}
	d.transitions(followers)
	d.add("rewards", rewards, types, states, actions)
	d.add("emissions", emissions, types, states, symbols)
	d.add("initial", initial, types, states)
	d.vector("priors", priors)
	d.vector("discounts", discounts)
	d.vector("temperatures", temperatures)
	d.vector("policy_temperatures", policyTemperatures)

	var paid []int
	for k, payment := range p.Payments {
		for _, pair := range payment.Pairs() {
			paid = append(paid, k, pair.State, pair.Action)
		}
	}
	d.integers("payments", paid, len(paid)/3, 3)
	d.integers("observations", []int{p.Observations})
	d.integers("samples", []int{p.Samples})
	d.integers("horizon", []int{p.Horizon})
	d.number("l1", p.Cost.L1)
	d.number("l2", p.Cost.L2)
	d.number("expected", p.Cost.Expected)
}

// maxDense is the most entries of the transitions that are also sent as a full table: 128 MiB in the program.
const maxDense = 1 << 24

// transitions adds the transitions as a list of those that are possible and, unless it is too large, as a table.
func (d *description) transitions(followers []mdp.Follower) {
	states, actions, _ := followers[0].Dims()
	var moves []int
	var probabilities, dense []float64
	if size := len(followers) * actions * states * states; size <= maxDense {
		dense = make([]float64, size)
		d.add("transitions", dense, len(followers), actions, states, states)
	}
	for i, f := range followers {
		for _, m := range f.Transitions {
			moves, probabilities = append(moves, i, m.Action, m.State, m.Next), append(probabilities, m.Probability)
			if dense != nil {
				dense[((i*actions+m.Action)*states+m.State)*states+m.Next] = m.Probability
			}
		}
	}
	d.integers("moves", moves, len(probabilities), 4)
	d.vector("move_probabilities", probabilities)
}

func (d *description) game(g *game.Game) {
	stage := g.Stage
	var ends []int
	for _, edge := range stage.Network.Edges() {
		ends = append(ends, edge[:]...)
	}
	d.integers("edges", ends, len(ends)/2, 2)
	d.add("homes", stage.Homes, stage.Network.Agents(), stage.Dim)
	d.number("radius", stage.Radius)
	d.vector("theta", g.Theta)
	d.number("multiplier", g.Penalty.Start)
	switch p := g.Payoff.(type) {
	case game.Quadratic:
		var gains, anchors, couplings []float64
		for n := range stage.Network.Agents() {
			gain, anchor, coupling := model.Quadratic(p).Weights(n)
			gains, anchors, couplings = append(gains, gain), append(anchors, anchor), append(couplings, coupling)
		}
		d.vector("gain", gains)
		d.vector("anchor", anchors)
		d.vector("coupling", couplings)
	case game.Coverage:
		d.clusters(p.Clusters, stage.Dim)
	case game.Engagement:
		d.clusters(p.Clusters, stage.Dim)
		d.number("trust", p.Trust)
		d.number("sight", p.Sight)
		d.add("targets", p.Targets, len(p.Cluster), stage.Dim)
		d.integers("cluster", p.Cluster, len(p.Cluster))
	}
}

func (d *description) clusters(c model.Clusters, dim int) {
	d.add("centres", c.Centres, len(c.Centres)/dim, dim)
	d.vector("score", c.Score[:])
	d.number("spread", c.Spread)
	d.number("total", c.Total)
	d.number("tradeoff", c.Tradeoff)
}
