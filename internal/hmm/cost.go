package hmm

import (
	"math"

	"github.com/gradus-go/gradus/internal/kernel/lanes"
)

// Costs of the support engine, in the units of denseEntryCost.
const (
	positionCost = 120 // one position of one sequence, whatever its support
	laneEdgeCost = 2.5 // one edge, for a vector of types
)

// chunkCount returns the number of chunks for the middle engine. Large chunks share more and
// feed matrix products better; small ones stay in cache and spread over more cores.
func chunkCount(m *model, count int) int {
	const (
		cachedFloats = 1 << 20
		mostFloats   = 1 << 22
		productRows  = 128
		enoughTasks  = 8
		taskCost     = 200e3
	)
	floats := max(1, m.length) * m.width()
	size := max(cachedFloats/floats, min(productRows, mostFloats/floats))
	size = max(1, min(size, mostFloats/m.Symbols))
	chunks := max(1, (count+size-1)/size)
	if chunks > 2 && chunks < count {
		chunks -= chunks % 2
	}
	_, cost := m.transition()
	for chunks*m.Types < enoughTasks && 2*chunks <= count && cost*trieNodes(m, count/chunks) > 2*taskCost {
		chunks *= 2
	}
	return chunks
}

// emissionFill returns the fraction of pairs of a row and a symbol that can occur.
func emissionFill(m *model) float64 {
	pairs := 0
	for _, state := range m.state {
		for symbol := range m.Symbols {
			if m.emits(state, symbol) {
				pairs++
			}
		}
	}
	return float64(pairs) / float64(len(m.state)*m.Symbols)
}

// trieNodes estimates the nodes in the two tries of so many sequences.
func trieNodes(m *model, sequences int) float64 {
	branching := min(float64(m.Symbols), 1.5*emissionFill(m)*float64(m.Symbols)+0.5)
	nodes := 0.0
	for side := range 2 {
		depth := float64(split(int32(m.length), side, maxEndingDepth))
		for d := 1.0; d <= depth; d++ {
			nodes += min(float64(sequences), math.Pow(max(branching, 1), d))
		}
	}
	return nodes
}

// middleCost estimates the time that the middle engine would take.
func middleCost(m *model, count int) float64 {
	_, node := m.transition()
	chunks := chunkCount(m, count)
	join := nodeCost + elementCost*float64(m.width())
	return float64(m.Types) * (float64(chunks)*trieNodes(m, count/chunks)*node + float64(count)*join)
}

// supportCost estimates the time that the support engine would take. A state counts at a position
// if it fits both the symbols before and those after, so the fill of the emissions enters twice.
func supportCost(m *model, count int) float64 {
	visits := 0.0
	for _, e := range m.edges {
		visits += float64(m.length - 1 - int(m.depth[e.from]))
	}
	fill, groups := emissionFill(m), float64(lanes.Pad(m.Types)/lanes.Width)
	return float64(count) * groups * (positionCost*float64(m.length) + laneEdgeCost*visits*fill*max(fill, 0.2))
}
