package hmm

import (
	"cmp"
	"fmt"
	"math"

	"github.com/gradus-go/gradus/internal/kernel"
)

// corpus holds checked sequences.
type corpus struct {
	count, length, alphabet int
	symbols                 []int32 // [count][length]; a missing symbol is held as alphabet
	lengths                 []int32

	source   []float64
	errs     []error // by task
	missing  []bool  // by task: whether it met a missing symbol
	readTask func(worker, task int)
}

func newCorpus(count, length, alphabet int) *corpus {
	const symbolsPerTask = 1 << 13
	c := &corpus{
		count: count, length: length, alphabet: alphabet,
		symbols: make([]int32, count*length), lengths: make([]int32, count),
		errs: make([]error, 1+min(count*length/symbolsPerTask/2*2+1, 63)),
	}
	c.missing = make([]bool, len(c.errs))
	c.readTask = func(_, task int) { c.missing[task], c.errs[task] = c.readRange(share(count, len(c.errs), task)) }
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

// readRange reads the sequences first ≤ k < last, and reports whether any has a missing symbol.
func (c *corpus) readRange(first, last int) (missing bool, err error) {
	for k := first; k < last; k++ {
		source, symbols := c.source[k*c.length:][:c.length], c.symbols[k*c.length:]
		for len(source) > 0 && isBlank(source[len(source)-1]) {
			source = source[:len(source)-1]
		}
		c.lengths[k] = int32(len(source))
		for at := 0; ; at++ {
			if at += readSymbols(symbols[at:], source[at:], uint(c.alphabet)); at == len(source) {
				break
			}
			if !isBlank(source[at]) {
				return false, fmt.Errorf("sequence %d has %v at position %d, but symbols are whole numbers from 0 to %d",
					k, source[at], at, c.alphabet-1)
			}
			symbols[at], missing = int32(c.alphabet), true
		}
	}
	return missing, nil
}

// isBlank reports whether v stands for no symbol: padding at the end of a sequence, and a missing
// symbol elsewhere.
func isBlank(v float64) bool { return v == -1 || math.IsNaN(v) }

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
