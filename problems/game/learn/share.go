package learn

import (
	"cmp"
	"slices"

	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/internal/partition"
	"github.com/gradus-go/gradus/problems/game/model"
)

// A share is what one process knows of a world: all its agents, or those of one part.
//
// The agents are numbered from 0 as its rows. Each arc that leaves the part has a further row, a ghost,
// which holds what was last heard from the other end. So the rest of a step need not know of parts.
type share struct {
	arcs
	agents []int // the number in the world of each row; nil if the share is the whole
	to     []int // for each arc, the row that it points at
	edges  []int // for each arc, the number of its edge in the world

	ghosts  []ghost
	borders []border

	stage     model.Stage // with no network, and with a home for each agent and then for each ghost
	curvature float64
	theta     []float64
	priors    []belief.Belief
	sensor    Sensor
	evaluate  model.Evaluator
}

// arcs holds the first arc of each agent, and then the number of arcs.
type arcs []int

func (a arcs) Agents() int             { return len(a) - 1 }
func (a arcs) Arcs(n int) (lo, hi int) { return a[n], a[n+1] }

// A ghost stands for the far end of an arc, which belongs to the agent in a row.
type ghost struct{ row, arc int }

// A border is the ghosts lo ≤ i < hi, whose agents another part holds. Both parts list them in the order of their edges.
type border struct{ part, lo, hi int }

// agent returns the number in the world of the agent in a row.
func (s *share) agent(row int) int {
	if s.agents == nil {
		return row
	}
	return s.agents[row]
}

// whole returns the share that holds every agent.
func (w *World) whole() *share {
	network := w.Stage.Network
	s := &share{
		arcs: make(arcs, network.Agents()+1), to: network.Neighbours(), edges: network.ArcEdges(),
		stage: *w.Stage, curvature: w.Curvature, theta: w.Theta, priors: w.Priors, sensor: w.Sensor, evaluate: w.Payoffs,
	}
	for n := range network.Agents() {
		_, s.arcs[n+1] = network.Arcs(n)
	}
	s.stage.Network = nil
	return s
}

// restrict returns the evaluator of some agents.
func (w *World) restrict(agents []int) (model.Evaluator, error) {
	if w.Restrict != nil {
		return w.Restrict(agents)
	}
	return partition.Rows(w.Stage, w.Payoffs, w.Theta, agents), nil
}

// A split says which part holds each agent.
type split struct {
	part    []int
	members [][]int // the agents of each part, in increasing order
}

func newSplit(stage *model.Stage, parts int) split {
	s := split{partition.Split(stage, parts), make([][]int, parts)}
	for n, part := range s.part {
		s.members[part] = append(s.members[part], n)
	}
	return s
}

// share returns the share of one part.
func (w *World) share(split split, part int) (_ *share, err error) {
	network, agents := w.Stage.Network, split.members[part]
	s := &share{arcs: arcs{0}, agents: agents, stage: *w.Stage, curvature: w.Curvature, theta: w.Theta, priors: w.Priors, sensor: w.Sensor}
	if s.evaluate, err = w.restrict(agents); err != nil {
		return nil, err
	}
	for row, n := range agents {
		for a, end := network.Arcs(n); a < end; a++ {
			m := network.Neighbours()[a]
			if split.part[m] == part {
				m, _ = slices.BinarySearch(agents, m)
			} else {
				s.ghosts = append(s.ghosts, ghost{row, len(s.to)})
			}
			s.to, s.edges = append(s.to, m), append(s.edges, network.ArcEdges()[a])
		}
		s.arcs = append(s.arcs, len(s.to))
	}
	s.stage.Network, s.stage.Homes = nil, partition.Gather(w.Stage.Homes, slices.Concat(agents, s.numberGhosts(split)), w.Stage.Dim)
	if len(w.Priors) > 1 {
		s.priors = make([]belief.Belief, len(agents))
		for row, n := range agents {
			s.priors[row] = ofAgent(w.Priors, n)
		}
	}
	return s, nil
}

// numberGhosts groups the ghosts into borders, and points their arcs at their rows in place of
// their agents. It returns those agents.
func (s *share) numberGhosts(split split) (agents []int) {
	partOf := func(g ghost) int { return split.part[s.to[g.arc]] }
	slices.SortFunc(s.ghosts, func(g, h ghost) int { return cmp.Or(partOf(g)-partOf(h), s.edges[g.arc]-s.edges[h.arc]) })
	for i, g := range s.ghosts {
		if len(s.borders) == 0 || s.borders[len(s.borders)-1].part != partOf(g) {
			s.borders = append(s.borders, border{part: partOf(g), lo: i})
		}
		s.borders[len(s.borders)-1].hi = i + 1
		agents = append(agents, s.to[g.arc])
		s.to[g.arc] = s.Agents() + i
	}
	return agents
}
