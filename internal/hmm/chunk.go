package hmm

import "github.com/gradus-go/gradus/internal/kernel/lanes"

// chunk is a run of sequences that share two tries.
type chunk struct {
	first  int
	tries  [2]trie
	leaves [2][]int32    // by sequence: the node of each side
	pivots []int32       // by sequence; for an empty one, the symbol past the alphabet
	kept   [][2]messages // by type; nil if Backward must compute them again
}

func newChunk(first, last int) chunk {
	n := last - first
	return chunk{first: first, leaves: [2][]int32{make([]int32, n), make([]int32, n)}, pivots: make([]int32, n)}
}

// rows picks each sequence's message on one side.
func (c *chunk) rows(m *[2]messages, side int) lanes.Rows { return pick(m[side].rows, c.leaves[side]) }

// split returns the number of symbols on one side of a sequence of n symbols.
func split(n int32, side, endingDepth int) int32 {
	after := min((n-1)/2, int32(endingDepth))
	if side == ending {
		return after
	}
	return n - 1 - after
}

// build fills in one side. children is scratch, which it finds and leaves all zero.
func (c *chunk) build(from *corpus, side, endingDepth int, children *[]int32) {
	t, leaves := &c.tries[side], c.leaves[side]
	lengths := from.lengths[c.first:][:len(leaves)]
	symbols := from.symbols[c.first*from.length:]
	t.reset()
	clear(leaves)
	shortest := int32(1) // of the sequences that reach the next depth
	for depth := range int(split(int32(from.length), side, endingDepth)) {
		for int(split(shortest, side, endingDepth)) <= depth {
			shortest++
		}
		// The table has a place for every child that the level above could have.
		first, last := t.nodes(depth)
		*children = resize(*children, (last-first)*from.alphabet)
		table := *children
		for k, n := range lengths {
			if n < shortest {
				continue
			}
			at := depth
			if side == ending {
				at = int(n) - 1 - depth
			}
			symbol := symbols[k*from.length+at]
			child := &table[(int(leaves[k])-first)*from.alphabet+int(symbol)]
			if *child == 0 {
				*child = t.add(leaves[k], symbol)
			}
			leaves[k] = *child
		}
		if len(t.parent) == last {
			break
		}
		t.endLevel()
		for n := last; n < len(t.parent); n++ {
			table[(int(t.parent[n])-first)*from.alphabet+int(t.symbol[n])] = 0
		}
	}
	if side == ending {
		c.findPivots(from, endingDepth)
	}
}

func (c *chunk) findPivots(from *corpus, endingDepth int) {
	for k := range c.pivots {
		c.pivots[k] = int32(from.alphabet)
		if sequence := from.sequence(c.first + k); len(sequence) > 0 {
			c.pivots[k] = sequence[split(int32(len(sequence)), beginning, endingDepth)]
		}
	}
}
