package partition

import (
	"maps"
	"slices"

	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
)

// Halo returns a stage that holds only the given agents and, after them, their other neighbours.
// It also returns the number in s of each of its agents. The given agents keep their arcs in order.
func Halo(s *model.Stage, agents []int) (*model.Stage, []int, error) {
	members, row, touched := slices.Clone(agents), map[int]int{}, map[int]bool{}
	for i, n := range agents {
		row[n] = i
	}
	for _, n := range agents {
		for a, end := s.Network.Arcs(n); a < end; a++ {
			touched[s.Network.ArcEdges()[a]] = true
			m := s.Network.Neighbours()[a]
			if _, held := row[m]; !held {
				row[m], members = len(members), append(members, m)
			}
		}
	}
	var edges [][2]int
	for _, e := range slices.Sorted(maps.Keys(touched)) {
		ends := s.Network.Edges()[e]
		edges = append(edges, [2]int{row[ends[0]], row[ends[1]]})
	}
	// A network must be connected. A path through the halo, whose payoffs nobody reads, makes it so.
	for i := len(agents) + 1; i < len(members); i++ {
		edges = append(edges, [2]int{i - 1, i})
	}
	network, err := model.NewNetwork(len(members), edges)
	return &model.Stage{Network: network, Dim: s.Dim, Homes: Gather(s.Homes, members, s.Dim), Radius: s.Radius, Region: s.Region}, members, err
}

// Gather returns the given rows of a table.
func Gather(table []float64, rows []int, width int) []float64 {
	gathered := make([]float64, 0, len(rows)*width)
	for _, i := range rows {
		gathered = append(gathered, chunk.Row(table, i, width)...)
	}
	return gathered
}

// Rows turns an evaluator for all agents of s into one that takes and gives the rows of some. The others
// are evaluated at their homes and at theta, which changes nothing, since a payoff is local.
func Rows(s *model.Stage, evaluate model.Evaluator, theta []float64, agents []int) model.Evaluator {
	count, dim, k := s.Network.Agents(), s.Dim, len(theta)
	all := model.Views{Own: slices.Clone(s.Homes), Theta: slices.Repeat(theta, count), Neighbours: make([]float64, len(s.Network.Neighbours())*dim)}
	s.Look(all.Neighbours, all.Own)
	allPayoffs, allGradients := make([]float64, count), make([]float64, count*dim)
	return func(payoffs, gradient []float64, v model.Views) error {
		neighbours := v.Neighbours
		for i, n := range agents {
			copy(chunk.Row(all.Own, n, dim), chunk.Row(v.Own, i, dim))
			copy(chunk.Row(all.Theta, n, k), chunk.Row(v.Theta, i, k))
			lo, hi := s.Network.Arcs(n)
			neighbours = neighbours[copy(all.Neighbours[lo*dim:hi*dim], neighbours):]
		}
		err := evaluate(allPayoffs, allGradients, all)
		for i, n := range agents {
			payoffs[i] = allPayoffs[n]
			copy(chunk.Row(gradient, i, dim), chunk.Row(allGradients, n, dim))
		}
		return err
	}
}
