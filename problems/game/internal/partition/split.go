// Package partition divides the agents of a network among parts, so that few edges join two parts,
// and evaluates the payoffs of one part.
package partition

import (
	"cmp"
	"math"
	"slices"

	"github.com/gradus-go/gradus/problems/game/model"
)

const (
	// slack is the share of a part's agents by which a bisection may miss an even split. The parts
	// wait for the largest, so it trades a few per cent of time for a smaller cut.
	slack = 0.05

	// maxAxes bounds the coordinates of the homes along which a cut is tried. Each costs a sort.
	maxAxes = 3
)

// Split returns the part of each agent. There must be 1 to Agents() parts, and none is left empty.
//
// The method is recursive bisection by sweep cuts: the agents are put in some order, and the cut is
// the prefix of about the right size that the fewest edges leave. Several orders are tried. Depth-first
// order suits trees, breadth-first order suits meshes, and the homes' coordinates suit networks of near
// neighbours. The result depends on the stage alone, so every machine finds the same.
func Split(stage *model.Stage, parts int) []int {
	count := stage.Network.Agents()
	s := splitter{stage: stage, part: make([]int, count), position: make([]int, count), visit: make([]int, count)}
	agents := make([]int, count)
	for n := range agents {
		agents[n] = n
	}
	s.bisect(agents, 0, parts)
	return s.part
}

type splitter struct {
	stage    *model.Stage
	part     []int // of each agent: the first of the parts that it may still end in
	position []int // of each agent, in the order at hand
	visit    []int // the last search that reached each agent
	searches int
}

// bisect divides agents, who are all in the part first, among that many parts from there on.
func (s *splitter) bisect(agents []int, first, parts int) {
	if parts == 1 {
		return
	}
	left := parts / 2
	even, leeway := len(agents)*left/parts, int(slack*float64(len(agents)/parts))
	var best []int
	size, least := 0, math.MaxInt
	for _, order := range s.orders(agents) {
		if at, cut := s.sweep(order, even, leeway); cut < least {
			best, size, least = order, at, cut
		}
	}
	for _, n := range best[size:] {
		s.part[n] = first + left
	}
	s.bisect(best[:size], first, left)
	s.bisect(best[size:], first+left, parts-left)
}

// neighbours calls f on those of n's neighbours that are being divided with it.
func (s *splitter) neighbours(n int, f func(m int)) {
	lo, hi := s.stage.Network.Arcs(n)
	for _, m := range s.stage.Network.Neighbours()[lo:hi] {
		if s.part[m] == s.part[n] {
			f(m)
		}
	}
}

// sweep returns the length, within leeway of even, of the prefix that the fewest edges leave, and their number.
func (s *splitter) sweep(order []int, even, leeway int) (size, least int) {
	for i, n := range order {
		s.position[n] = i
	}
	cut, least := 0, math.MaxInt
	miss := func(size int) int { return max(size-even, even-size) }
	for i, n := range order[:even+leeway] {
		s.neighbours(n, func(m int) { cut += cmp.Compare(s.position[m], i) })
		if miss(i+1) <= leeway && (cut < least || cut == least && miss(i+1) < miss(size)) {
			size, least = i+1, cut
		}
	}
	return size, least
}

// orders returns the orders of the agents to sweep.
func (s *splitter) orders(agents []int) (orders [][]int) {
	// The agent that a search reaches last lies on the rim, so a search from it has narrow levels.
	for range 3 {
		breadthFirst, parents := s.search(agents)
		orders = append(orders, breadthFirst, depthFirst(breadthFirst, parents))
		agents = slices.Clone(breadthFirst)
		slices.Reverse(agents)
	}
	homes, dim := s.stage.Homes, s.stage.Dim
	for j := range min(dim, maxAxes) {
		order := slices.Clone(agents)
		slices.SortFunc(order, func(n, m int) int { return cmp.Or(cmp.Compare(homes[n*dim+j], homes[m*dim+j]), n-m) })
		orders = append(orders, order)
	}
	return orders
}

// search returns the agents in breadth-first order, one component after another, and the position
// in that order of each one's parent, or −1 at a root.
func (s *splitter) search(agents []int) (order, parents []int) {
	s.searches++
	order, parents = make([]int, 0, len(agents)), make([]int, 0, len(agents))
	reach := func(n, parent int) {
		if s.visit[n] != s.searches {
			s.visit[n], order, parents = s.searches, append(order, n), append(parents, parent)
		}
	}
	next := 0
	for _, root := range agents {
		for reach(root, -1); next < len(order); next++ {
			s.neighbours(order[next], func(m int) { reach(m, next) })
		}
	}
	return order, parents
}

// depthFirst returns the preorder of a search's forest, with each agent's largest subtree last.
// A prefix that ends just before such a subtree is then left by one edge of the forest.
func depthFirst(breadthFirst, parents []int) []int {
	count := len(parents)
	size, largest := slices.Repeat([]int{1}, count), slices.Repeat([]int{-1}, count)
	for i, parent := range slices.Backward(parents) {
		if parent >= 0 {
			size[parent] += size[i]
			if largest[parent] < 0 || size[i] > size[largest[parent]] {
				largest[parent] = i
			}
		}
	}
	order, position, free := make([]int, count), make([]int, count), make([]int, count)
	for i, parent := range parents {
		switch {
		case parent < 0:
			position[i] = i
		case largest[parent] == i:
			position[i] = position[parent] + size[parent] - size[i]
		default:
			position[i] = free[parent]
			free[parent] += size[i]
		}
		order[position[i]], free[i] = breadthFirst[i], position[i]+1
	}
	return order
}
