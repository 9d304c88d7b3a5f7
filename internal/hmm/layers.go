package hmm

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
)

// layer is one position of a deterministic automaton for a language. Every vertex lies on a path
// from the first layer's only vertex to the last one's.
type layer []vertex

type vertex struct {
	arcs                []arc
	beginnings, endings int // the paths that enter and leave it
}

// arc leads to a vertex of the next layer.
type arc struct{ symbol, to int32 }

// maxSteps bounds the work of counting sequences to a fraction of a second.
const (
	maxSteps    = 1 << 27
	stepsPerArc = 64
)

// determiniser applies the subset construction to a machine, one layer at a time.
// A subset of nodes is a string of their indices, in order, so that it can key a map.
type determiniser struct {
	*machine
	marks    []uint64 // all zero between uses
	nodes    []int32
	bySymbol [][]byte // all empty between uses
	emitted  []int32
	steps    int
}

// countLayers returns length+1 layers with their beginnings counted, or ErrTooMany.
func countLayers(a *machine, symbols, length int) ([]layer, error) {
	d := determiniser{machine: a, marks: make([]uint64, len(a.life)/64+1), bySymbol: make([][]byte, symbols)}
	layers, subsets := []layer{{{beginnings: 1}}}, []string{""}
	for at := range length {
		var next layer
		var nextSubsets []string
		place, count := map[string]int32{}, 0
		for v, subset := range subsets {
			from := &layers[at][v]
			nodes := a.starts
			if at > 0 {
				nodes = d.successors(subset)
			}
			for _, symbol := range d.emit(nodes, length-at) {
				key := d.bySymbol[symbol]
				d.bySymbol[symbol] = key[:0]
				if at == length-1 {
					key = nil // Nothing follows, so all subsets are alike.
				}
				to, ok := place[string(key)]
				if !ok {
					to = int32(len(next))
					next, nextSubsets = append(next, vertex{}), append(nextSubsets, string(key))
					place[nextSubsets[to]] = to
				}
				from.arcs = append(from.arcs, arc{symbol, to})
				next[to].beginnings += from.beginnings
				count += from.beginnings
			}
			// Every beginning has an ending, so the count can only grow.
			if count > MaxSequences {
				return nil, fmt.Errorf("%w: the first %d of %d observations already pass the limit of %d",
					ErrTooMany, at+1, length, MaxSequences)
			}
			if d.steps += stepsPerArc * (1 + len(from.arcs)); d.steps > maxSteps {
				return nil, fmt.Errorf("%w: counting the first %d of %d observations passes the limit of %d steps",
					ErrTooMany, at+1, length, maxSteps)
			}
		}
		if layers, subsets = append(layers, next), nextSubsets; count == 0 {
			return nil, nil
		}
	}
	return layers, nil
}

// successors returns, in order, the nodes that may follow a subset.
func (d *determiniser) successors(subset string) []int32 {
	first, last := int32(len(d.marks)), int32(-1)
	for ; subset != ""; subset = subset[4:] {
		moves := columns(&d.moves, int32(binary.LittleEndian.Uint32([]byte(subset[:4]))))
		for _, n := range moves {
			d.marks[n>>6] |= 1 << (n & 63)
			first, last = min(first, n>>6), max(last, n>>6)
		}
		d.steps += 1 + len(moves)
	}
	d.nodes = d.nodes[:0]
	for w := first; w <= last; w++ {
		for ; d.marks[w] != 0; d.marks[w] &= d.marks[w] - 1 {
			d.nodes = append(d.nodes, 64*w+int32(bits.TrailingZeros64(d.marks[w])))
		}
		d.steps++
	}
	return d.nodes
}

// emit sorts into d.bySymbol the nodes that can emit so many symbols more, and returns
// the symbols that have any.
func (d *determiniser) emit(nodes []int32, remaining int) []int32 {
	d.emitted = d.emitted[:0]
	for _, n := range nodes {
		if int(d.life[n]) < remaining {
			continue
		}
		for _, symbol := range columns(&d.symbols, n) {
			if len(d.bySymbol[symbol]) == 0 {
				d.emitted = append(d.emitted, symbol)
			}
			d.bySymbol[symbol] = binary.LittleEndian.AppendUint32(d.bySymbol[symbol], uint32(n))
			d.steps += 2
		}
	}
	slices.Sort(d.emitted)
	return d.emitted
}

// minimise merges the vertices that have the same endings, and counts those.
func minimise(layers []layer) {
	layers[len(layers)-1][0].endings = 1
	renamed := []int32{0}
	var key []byte
	for at := len(layers) - 2; at >= 0; at-- {
		var merged layer
		place, names := map[string]int32{}, make([]int32, len(layers[at]))
		for v, old := range layers[at] {
			key = key[:0]
			for k := range old.arcs {
				a := &old.arcs[k]
				a.to = renamed[a.to]
				old.endings += layers[at+1][a.to].endings
				key = binary.LittleEndian.AppendUint64(key, uint64(a.symbol)<<32|uint64(a.to))
			}
			name, ok := place[string(key)]
			if !ok {
				name = int32(len(merged))
				place[string(key)], merged = name, append(merged, vertex{arcs: old.arcs, endings: old.endings})
			}
			merged[name].beginnings += old.beginnings
			names[v] = name
		}
		layers[at], renamed = merged, names
	}
}
