package game

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
)

// A jacobian holds the derivatives of the pseudo-gradient F, with no penalty. They are
// sparse, and since each Fₙ reads its own rows of the views alone, one reverse pass
// for each coordinate gives them for all agents.
type jacobian struct {
	*Game
	program *graph.Program
	beliefs expectation
	at      model.Views

	own   [][]float64 // own[i] has a row for each agent n: ∂Fₙᵢ/∂xₙ
	cross [][]float64 // cross[i] has a row for each arc from n to m: ∂Fₙᵢ/∂xₘ
}

func (g *Game) jacobian() (*jacobian, error) {
	v, j := g.views(), &jacobian{Game: g, at: g.viewsAt(g.Stage.Homes)}
	weights := graph.Var("weights", g.Stage.Network.Agents())
	field := graph.Grad(ops.Sum(ops.Mul(weights, v.payoffs(false))), v.own)[0]
	var outputs []*graph.Expr
	for i := range g.Stage.Dim {
		outputs = append(outputs, graph.Grad(ops.Sum(ops.Gather(field, 1, []int{i})), v.own, v.neighbours)...)
		j.own, j.cross = append(j.own, make([]float64, len(j.at.Own))), append(j.cross, make([]float64, len(j.at.Neighbours)))
	}
	var err error
	if j.program, err = graph.Compile(append(v.inputs(), weights), outputs); err != nil {
		return nil, err
	}
	j.beliefs, err = g.expectation()
	return j, err
}

// update evaluates the blocks at x.
func (j *jacobian) update(x []float64) error {
	j.Stage.Look(j.at.Neighbours, x)
	for i := range j.own {
		clear(j.own[i])
		clear(j.cross[i])
	}
	return j.beliefs.each(j.at.Theta, func(weights []float64) error {
		results, err := j.program.Run(x, j.at.Theta, j.at.Neighbours, weights)
		for i := range len(results) / 2 {
			floats.Add(j.own[i], results[2*i])
			floats.Add(j.cross[i], results[2*i+1])
		}
		return err
	})
}

// dense writes the whole Jacobian at x, row-major, over the zeros in dst.
func (j *jacobian) dense(dst, x []float64) error {
	if err := j.update(x); err != nil {
		return err
	}
	dim, network := j.Stage.Dim, j.Stage.Network
	for n := range network.Agents() {
		for i := range dim {
			row := chunk.Row(dst, n*dim+i, len(x))
			copy(row[n*dim:], chunk.Row(j.own[i], n, dim))
			for a, end := network.Arcs(n); a < end; a++ {
				copy(row[network.Neighbours()[a]*dim:], chunk.Row(j.cross[i], a, dim))
			}
		}
	}
	return nil
}

// compareEnds sets each edge's block against the transpose of the block of its other end.
func (j *jacobian) compareEnds(s *Symmetry) {
	var largest float64
	for i := range j.own {
		largest = max(largest, floats.Norm(j.own[i], math.Inf(1)), floats.Norm(j.cross[i], math.Inf(1)))
	}
	dim, network := j.Stage.Dim, j.Stage.Network
	earlier := make([]int, len(network.Edges())) // one more than the first arc of each edge
	for a, e := range network.ArcEdges() {
		b, ends := earlier[e]-1, network.Edges()[e]
		earlier[e] = a + 1
		for entry := 0; b >= 0 && entry < dim*dim; entry++ {
			row, column := entry/dim, entry%dim
			s.compare(j.cross[row][a*dim+column], j.cross[column][b*dim+row], largest, ends[0], ends[1])
		}
	}
}

// Symmetry tests whether the game has a potential, at and round x. It takes time in
// proportion to the number of edges.
func (g *Game) Symmetry(x []float64) (s Symmetry, err error) {
	if _, err := g.Evaluator(Autodiff); err != nil { // refuses a payoff that is not local
		return s, err
	}
	if err := g.checkPoint(nil, x); err != nil {
		return s, err
	}
	j, err := g.jacobian()
	if err != nil {
		return s, err
	}
	err = atFinitePoints(g.probes(x), func(x []float64) error {
		err := j.update(x)
		if err == nil {
			j.compareEnds(&s)
		}
		return err
	})
	return s, err
}
