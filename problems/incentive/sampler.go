package incentive

import (
	"math/rand/v2"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/kernel"
)

// A key names one draw of a seed's stream, in numbers that a float64 holds exactly.
type key [3]float64

func newKey(seed uint64) *key { return &key{float64(seed >> 32), float64(uint32(seed))} }

// next moves on to the following draw, and returns the key as a program's input.
func (k *key) next() []float64 {
	k[2]++
	return k[:]
}

// drawOp takes the chains and a key, and draws (samples, observations) symbols.
type drawOp struct{ *model }

func (drawOp) String() string { return "Sample" }

func (d drawOp) Shape([]graph.Shape) (graph.Shape, error) {
	return graph.Shape{d.Samples, d.Observations}, nil
}

func (d drawOp) Kernel([]graph.Shape) graph.Kernel {
	s := d.newSampler()
	return func(dst []float64, args [][]float64) error {
		s.draw(dst, args[0], args[1])
		return nil
	}
}

func (drawOp) VJP(_, _ *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	return []*graph.Expr{graph.Zeros(args[0].Shape()...), graph.Zeros(args[1].Shape()...)}
}

// A sampler draws sequences from the mixture of the types. Its hidden states are type·states + state.
type sampler struct {
	length      int
	start, emit choices
	moves       []choices // by step
	types       int
	weights     []float64 // scratch for the chains of one step

	dst        []float64
	seed, turn uint64
	task       func(worker, block int)
}

func (m *model) newSampler() *sampler {
	s := &sampler{length: m.Observations, types: m.types}
	var moves choices
	var starts, emissions []float64
	for i, f := range m.Followers {
		for state, p := range f.Initial {
			if p*f.Prior > 0 {
				s.start.add(0, i*m.states+state)
				starts = append(starts, p*f.Prior)
			}
			for symbol, p := range f.Emissions.RawRowView(state) {
				if p > 0 {
					s.emit.add(i*m.states+state, symbol)
					emissions = append(emissions, p)
				}
			}
		}
		for _, move := range m.moves {
			moves.add(i*m.states+move.Row, i*m.states+move.Col)
		}
	}
	s.moves = slices.Repeat([]choices{moves}, m.chainSteps())
	s.start.weigh(starts)
	s.emit.weigh(emissions)
	s.task = s.drawBlock
	return s
}

// blockSequences share one random stream. They advance together, so that their look-ups overlap.
const blockSequences = 128

// draw fills dst with sequences. They depend on the chains and the key alone.
func (s *sampler) draw(dst, chains, key []float64) {
	s.weigh(chains)
	s.dst, s.seed, s.turn = dst, uint64(key[0])<<32|uint64(key[1]), uint64(key[2])
	kernel.Parallel((len(dst)/s.length+blockSequences-1)/blockSequences, s.task)
}

// weigh sets the probabilities of the moves from chains, which are laid out [type][step][move].
func (s *sampler) weigh(chains []float64) {
	if len(s.moves) == 1 {
		s.moves[0].weigh(chains)
		return
	}
	perType := len(chains) / s.types
	perStep := perType / len(s.moves)
	for step := range s.moves {
		s.weights = s.weights[:0]
		for i := range s.types {
			s.weights = append(s.weights, chains[i*perType+step*perStep:][:perStep]...)
		}
		s.moves[step].weigh(s.weights)
	}
}

func (s *sampler) drawBlock(_, block int) {
	var rng rand.PCG
	rng.Seed(s.seed, s.turn<<24|uint64(block))
	rng.Seed(rng.Uint64(), rng.Uint64()) // neighbouring keys get distant states
	dst := s.dst[block*blockSequences*s.length:]
	var buffer [blockSequences]int32
	states := buffer[:min(blockSequences, len(dst)/s.length)]
	for k := range states {
		states[k] = s.start.pick(0, uint32(rng.Uint64()))
	}
	for t := range s.length {
		moves := &s.moves[min(t, len(s.moves)-1)]
		for k, state := range states {
			r := rng.Uint64()
			dst[k*s.length+t] = float64(s.emit.pick(state, uint32(r)))
			states[k] = moves.pick(state, uint32(r>>32))
		}
	}
}

// choices holds a categorical distribution in each row.
type choices struct {
	first    []int32 // of each row, and the end
	outcomes []int32
	bounds   []uint32 // cumulative probabilities, scaled to 2³¹
}

const (
	certain  = 1 << 31
	shortRow = 6 // up to this length, counting beats bisection
)

// add appends an outcome to the last row, or to the next.
func (c *choices) add(row, outcome int) {
	for len(c.first) < row+2 {
		c.first = append(c.first, int32(len(c.outcomes)))
	}
	c.outcomes = append(c.outcomes, int32(outcome))
	c.first[row+1]++
}

// weigh sets the probabilities of all outcomes. One of weight zero is never picked.
func (c *choices) weigh(weights []float64) {
	c.bounds = slices.Grow(c.bounds[:0], len(weights)+shortRow)[:len(weights)+shortRow]
	for row, end := range c.first[1:] {
		total, sum := 0.0, 0.0
		for _, w := range weights[c.first[row]:end] {
			total += w
		}
		for k := c.first[row]; k < end; k++ {
			sum += weights[k]
			c.bounds[k] = uint32(sum / total * certain)
		}
	}
}

// pick turns random bits into an outcome of a row.
func (c *choices) pick(row int32, bits uint32) int32 {
	first, last, u := c.first[row], c.first[row+1]-1, bits>>1
	if last-first >= shortRow {
		k, _ := slices.BinarySearch(c.bounds[first:last], u+1)
		return c.outcomes[int(first)+k]
	}
	// Count the leading bounds that are ≤ u, without branches. The row's last bound never is.
	b := (*[shortRow - 1]uint32)(c.bounds[first:])
	p0 := (b[0] - u - 1) >> 31
	p1 := (b[1] - u - 1) >> 31 & p0
	p2 := (b[2] - u - 1) >> 31 & p1
	p3 := (b[3] - u - 1) >> 31 & p2
	p4 := (b[4] - u - 1) >> 31 & p3
	return c.outcomes[min(first+int32(p0+p1+p2+p3+p4), last)]
}
