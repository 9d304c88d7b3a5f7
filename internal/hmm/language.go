package hmm

import (
	"errors"
	"fmt"
	"math"
	"sort"

	"github.com/gradus-go/gradus/internal/limit"
)

// MaxSequences is the most sequences that a Language holds.
const MaxSequences = 1 << 23

// ErrTooMany is wrapped by the errors that refuse an exact sum for its size.
var ErrTooMany = errors.New("too many sequences for an exact sum")

// Language is the set of the sequences of one length that some type can produce.
// It is immutable, and never holds its sequences one by one.
type Language struct {
	model  *model
	tries  [2]trie
	blocks []block
	size   int
}

// block holds every sequence made of one of its beginnings, its pivot and one of its endings.
// They are numbered from first on, beginning by beginning.
type block struct {
	first  int
	pivot  int32
	leaves [2][]int32
}

// Enumerate finds the sequences of the given length that some type can produce. Zeros of the
// pattern and of the fixed parameters rule paths out, and so does a false element of possible,
// which is nil or laid out [type][entry]. It counts before it builds, and refuses
// a language past MaxSequences or the memory limit with an error that wraps ErrTooMany.
func Enumerate(s Structure, possible []bool, length int) (*Language, error) {
	if length < 1 {
		return nil, fmt.Errorf("an exact sum needs at least one observation, not %d", length)
	}
	m, err := newModel(s, length)
	if err != nil {
		return nil, err
	}
	if want := s.Types * s.entries(); possible != nil && len(possible) != want {
		return nil, fmt.Errorf("the mask of possible transitions has %d elements, but needs %d", len(possible), want)
	}
	layers, err := countLayers(newMachine(m, possible), s.Symbols, length)
	if err != nil {
		return nil, err
	}
	l := &Language{model: m}
	l.tries[beginning].reset()
	l.tries[ending].reset()
	if layers == nil {
		return l, nil
	}
	minimise(layers)
	pivot, bytes := choosePivot(m, layers)
	if err := checkExact(layers[0][0].endings, bytes); err != nil {
		return nil, err
	}
	l.join(layers[pivot], l.listBeginnings(layers[:pivot+1]), l.listEndings(layers[pivot+1:]))
	return l, nil
}

func checkExact(sequences int, bytes float64) error {
	if err := limit.CheckMemory(fmt.Sprintf("the sum over %d sequences", sequences), bytes); err != nil {
		return fmt.Errorf("%w: %w", ErrTooMany, err)
	}
	return nil
}

// choosePivot returns the position of the pivot that makes Exact fastest, with an estimate
// of the memory that it then needs.
func choosePivot(m *model, layers []layer) (pivot int, bytes float64) {
	// From each layer on: the entries of the lists of endings, and about how many are distinct.
	listed, distinct := make([]float64, len(layers)), make([]float64, len(layers))
	for at := len(layers) - 2; at > 0; at-- {
		sum, most := 0, 0
		for _, v := range layers[at] {
			sum, most = sum+v.endings, max(most, v.endings)
		}
		listed[at], distinct[at] = listed[at+1]+float64(sum), distinct[at+1]+float64(min(sum, 3*most/2))
	}
	widths := make([]int, m.Symbols)
	for symbol := range widths {
		widths[symbol] = len(m.pivotRows(symbol, m.length))
	}
	best, beginnings := math.Inf(1), 0.0
	for at, vertices := range layers[:len(layers)-1] {
		panels, seen := 0.0, map[arc]bool{}
		for _, v := range vertices {
			beginnings += float64(v.beginnings)
			for _, a := range v.arcs {
				leaves := v.beginnings
				if !seen[a] {
					seen[a], leaves = true, leaves+layers[at+1][a.to].endings
				}
				panels += float64(leaves) * float64(widths[a.symbol])
			}
		}
		nodes := beginnings + distinct[at+1]
		if cost := m.rowCost()*nodes + panelCost*panels + blockCost*float64(len(seen)); cost < best {
			best, pivot, bytes = cost, at, exactBytes(m, nodes, panels)+64*listed[at+1]
		}
	}
	return pivot, bytes
}

// listBeginnings builds the trie of beginnings, and returns the nodes that reach each vertex
// of the last of the layers.
func (l *Language) listBeginnings(layers []layer) [][]int32 {
	t, lists := &l.tries[beginning], [][]int32{{0}}
	for at, vertices := range layers[:len(layers)-1] {
		next := make([][]int32, len(layers[at+1]))
		for v, from := range vertices {
			for _, a := range from.arcs {
				for _, parent := range lists[v] {
					next[a.to] = append(next[a.to], t.add(parent, a.symbol))
				}
			}
		}
		t.endLevel()
		lists = next
	}
	return lists
}

// listEndings builds the trie of endings, and returns the nodes that leave each vertex
// of the first of the layers.
func (l *Language) listEndings(layers []layer) [][]int32 {
	t, lists := &l.tries[ending], [][]int32{{0}}
	for at := len(layers) - 2; at >= 0; at-- {
		next, children := make([][]int32, len(layers[at])), map[[2]int32]int32{}
		for v, from := range layers[at] {
			for _, a := range from.arcs {
				for _, parent := range lists[a.to] {
					child, ok := children[[2]int32{parent, a.symbol}]
					if !ok {
						child = t.add(parent, a.symbol)
						children[[2]int32{parent, a.symbol}] = child
					}
					next[v] = append(next[v], child)
				}
			}
		}
		t.endLevel()
		lists = next
	}
	return lists
}

// join makes a block for each distinct arc that leaves the pivot's layer.
func (l *Language) join(vertices layer, beginnings, endings [][]int32) {
	place := map[arc]int{}
	for v, from := range vertices {
		for _, a := range from.arcs {
			k, ok := place[a]
			if !ok {
				k = len(l.blocks)
				place[a], l.blocks = k, append(l.blocks, block{pivot: a.symbol, leaves: [2][]int32{ending: endings[a.to]}})
			}
			l.blocks[k].leaves[beginning] = append(l.blocks[k].leaves[beginning], beginnings[v]...)
		}
	}
	for k := range l.blocks {
		b := &l.blocks[k]
		b.first = l.size
		l.size += len(b.leaves[beginning]) * len(b.leaves[ending])
	}
}

// Len returns the number of sequences.
func (l *Language) Len() int { return l.size }

// Sequence sets dst, which has the language's length, to sequence k, for 0 ≤ k < Len.
func (l *Language) Sequence(dst []int, k int) {
	b := &l.blocks[sort.Search(len(l.blocks), func(j int) bool { return l.blocks[j].first > k })-1]
	k -= b.first
	endings := len(b.leaves[ending])
	pivot := l.tries[beginning].depth()
	dst[pivot] = int(b.pivot)
	for side, leaf := range [2]int{beginning: k / endings, ending: k % endings} {
		t, outward := &l.tries[side], 2*side-1
		for n, at := b.leaves[side][leaf], pivot+outward; n != 0; n, at = t.parent[n], at+outward {
			dst[at] = int(t.symbol[n])
		}
	}
}
