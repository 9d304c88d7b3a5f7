package hmm

import (
	"cmp"
	"slices"

	"github.com/gradus-go/gradus/internal/kernel/lanes"
)

// Costs are in rough nanoseconds for value and gradient. They choose between ways to compute
// the same result, so only their ratios matter.
const (
	denseEntryCost  = 0.07 // an entry of a dense matrix, for one row
	bandEntryCost   = 0.4  // an entry of a diagonal, for one row
	diagonalCost    = 30   // a diagonal, whatever its length
	sparseEntryCost = 4    // an edge, for one row
	elementCost     = 0.5  // an element of a row, outside matrix products
	nodeCost        = 15   // a row, whatever its width
	levelCost       = 300  // a level of a trie, whatever its nodes
	matrixCost      = 0.5  // an entry of a matrix, for one level

	positionCost = 220 // a position of a sequence, whatever its support
	laneEdgeCost = 3   // an edge of a support, for a vector of types

	blockCost = 500 // a block of a Language, whatever its size
	panelCost = 2   // an element of a panel
)

// rowCost estimates the time for one node of a trie.
func (m *model) rowCost() float64 { return nodeCost + elementCost*float64(m.width()) + m.layout.cost() }

// chunkCount returns the number of chunks for the middle engine. Large chunks share more and
// feed matrix products better; small ones stay in cache and spread over more cores.
func chunkCount(m *model, count int) int {
	const (
		cachedFloats = 1 << 20 // the messages of a chunk that stay in cache
		mostFloats   = 1 << 22 // a chunk may outgrow the cache this far, to reach productRows
		productRows  = 128     // the rows at which a matrix product runs near its peak
		enoughTasks  = 8       // to balance the cores
		taskCost     = 200e3   // the least work that is worth a task of its own
	)
	floats := max(1, m.length) * m.width()
	size := max(cachedFloats/floats, min(productRows, mostFloats/floats))
	size = max(1, min(size, mostFloats/m.Symbols))
	chunks := max(1, (count+size-1)/size)
	if chunks > 2 && chunks < count {
		chunks -= chunks % 2
	}
	cost, survey := m.rowCost(), surveyEmissions(m)
	for chunks*m.Types < enoughTasks && 2*chunks <= count && cost*survey.trieNodes(count/chunks) > 2*taskCost {
		chunks *= 2
	}
	return chunks
}

// emissionSurvey sums up which symbols can occur where.
type emissionSurvey struct {
	length   int
	perRow   float64 // the mean number of symbols that a row can emit
	earliest []int32 // for each symbol that can occur, the first position; ascending
}

func surveyEmissions(m *model) emissionSurvey {
	s := emissionSurvey{length: m.length}
	for symbol := range m.Symbols {
		rows := m.pivotRows(symbol, m.length)
		if len(rows) > 0 {
			nearest := slices.MinFunc(rows, func(a, b int32) int { return cmp.Compare(m.depth[a], m.depth[b]) })
			s.perRow, s.earliest = s.perRow+float64(len(rows))/float64(len(m.state)), append(s.earliest, m.depth[nearest])
		}
	}
	slices.Sort(s.earliest)
	return s
}

// trieNodes estimates the nodes in the two tries of so many sequences. A level branches by fewer
// symbols than it could, since some are rare and each rules others out.
func (s emissionSurvey) trieNodes(sequences int) (nodes float64) {
	for side := range 2 {
		level := 1.0
		for depth := range split(int32(s.length), side, maxEndingDepth) {
			symbols := len(s.earliest)
			if side == beginning {
				symbols, _ = slices.BinarySearch(s.earliest, depth+1)
			}
			branches := min(s.plausibleSymbols(), commonShare*float64(symbols))
			level = min(float64(sequences), level*max(1, branches))
			nodes += level
		}
	}
	return nodes
}

// commonShare is the part of the alphabet that is taken to be common enough to appear below a node.
// Like plausibleSymbols it is a rough guess, which chooses an engine and changes no result.
const commonShare = 0.7

// plausibleSymbols estimates how many symbols may follow a beginning: those that one row
// emits, and half as many again and a half, since a belief spreads over several rows.
func (s emissionSurvey) plausibleSymbols() float64 { return s.perRow + (s.perRow+1)/2 }

// middleCost estimates the time that the middle engine would take.
func middleCost(m *model, count int) float64 {
	chunks := chunkCount(m, count)
	chunk := surveyEmissions(m).trieNodes(count/chunks)*m.rowCost() +
		float64(m.length)*(levelCost+matrixCost*float64(m.layout.size()))
	join := nodeCost + elementCost*float64(m.width())
	return float64(m.Types) * (float64(chunks)*chunk + float64(count)*join)
}

// supportCost estimates the time that the support engine would take.
// An edge counts at a position if it can be reached by then and its row can emit the symbol there.
func supportCost(m *model, count int) float64 {
	visits := 0.0
	for _, e := range m.edges {
		visits += float64(m.length - 1 - int(m.depth[e.from]))
	}
	fill, groups := surveyEmissions(m).perRow/float64(m.Symbols), float64(lanes.Pad(m.Types)/lanes.Width)
	return float64(count) * groups * (positionCost*float64(m.length) + laneEdgeCost*visits*fill)
}
