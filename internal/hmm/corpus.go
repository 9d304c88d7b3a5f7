package hmm

import (
	"cmp"
	"fmt"

	"github.com/gradus-go/gradus/internal/kernel"
)

// corpus holds checked sequences.
type corpus struct {
	count, length, alphabet int
	symbols                 []int32 // [count][length]
	lengths                 []int32

	source   []float64
	errs     []error // by task
	readTask func(worker, task int)
}

func newCorpus(count, length, alphabet int) *corpus {
	const symbolsPerTask = 1 << 13
	c := &corpus{
		count: count, length: length, alphabet: alphabet,
		symbols: make([]int32, count*length), lengths: make([]int32, count),
		errs: make([]error, 1+min(count*length/symbolsPerTask/2*2+1, 63)),
	}
	c.readTask = func(_, task int) { c.errs[task] = c.readRange(share(count, len(c.errs), task)) }
	return c
}

func (c *corpus) sequence(k int) []int32 { return c.symbols[k*c.length:][:c.lengths[k]] }

func (c *corpus) read(sequences []float64) error {
	if len(sequences) != len(c.symbols) {
		return fmt.Errorf("%d sequences of length %d need %d numbers, not %d", c.count, c.length, len(c.symbols), len(sequences))
	}
	c.source = sequences
	kernel.Parallel(len(c.errs), c.readTask)
	c.source = nil
	return cmp.Or(c.errs...)
}

func (c *corpus) readRange(first, last int) error {
	for k := first; k < last; k++ {
		source := c.source[k*c.length:][:c.length]
		n := readSymbols(c.symbols[k*c.length:], source, uint(c.alphabet))
		c.lengths[k] = int32(n)
		for at := n; at < len(source); at++ {
			switch v := source[at]; {
			case v == -1:
			case at == n:
				return fmt.Errorf("sequence %d has %v at position %d, but symbols are whole numbers from 0 to %d",
					k, v, at, c.alphabet-1)
			default:
				return fmt.Errorf("sequence %d has %v at position %d, after padding: -1 may stand only at the end", k, v, at)
			}
		}
	}
	return nil
}

// readSymbols converts source up to the first number that is no symbol, and returns its position.
func readSymbols(dst []int32, source []float64, alphabet uint) int {
	dst = dst[:len(source)]
	for at, v := range source {
		symbol := int(v)
		if float64(symbol) != v || uint(symbol) >= alphabet {
			return at
		}
		dst[at] = int32(symbol)
	}
	return len(source)
}
