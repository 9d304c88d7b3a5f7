package stock

import (
	"errors"
	"slices"

	builtin "github.com/gradus-go/gradus/internal/stock"
)

// blockTerms is about how many sequences one run of a graph sums. It bounds the memory.
const blockTerms = 1 << 15

// exactSum adds up a loss over all sequences. Each is a beginning followed by an ending, and its
// probability is the product of a row for the one with a column for the other. Pairs that cannot
// follow one another come out as zeros. Nothing is scaled: a sequence whose probability underflows
// adds nothing to the sum.
func (p *Point) exactSum(loss *builtin.Function) *builtin.Value {
	m := p.model
	if m.beginnings == nil {
		return &builtin.Value{Err: errors.New("the problem has samples, so its loss needs sequences")}
	}
	tails := make([]*builtin.Value, len(m.followers))
	for i := range tails {
		tails[i] = p.tails(i)
	}
	total := scalar(0)
	for block := range slices.Chunk(m.beginnings, 1+blockTerms/len(m.endings)) {
		var halves []*builtin.Value
		for i := range tails {
			halves = append(halves, p.heads(i, block), tails[i])
		}
		total = m.add.Call(total, loss.Call(halves...))
	}
	return total
}

// heads returns P(beginning, next state | type i), as beginnings × states.
func (p *Point) heads(i int, beginnings [][]int) *builtin.Value {
	f := p.model.followers[i]
	heads := f.start(len(beginnings))
	for t := range beginnings[0] {
		heads = p.model.forward.Call(heads, f.emissionRows(beginnings, t), p.chainAfter(i, t))
	}
	return heads
}

// tails returns P(i)·P(ending | state, type i), as states × endings.
func (p *Point) tails(i int) *builtin.Value {
	m, f := p.model, p.model.followers[i]
	tails := builtin.Tabulate(m.states, len(m.endings), func(_, _ int) float64 { return f.Prior })
	for t := range slices.Backward(m.endings[0]) {
		emissions := builtin.Tabulate(m.states, len(m.endings), func(s, k int) float64 { return f.Emissions.At(s, m.endings[k][t]) })
		tails = m.backward.Call(tails, emissions, p.chainAfter(i, len(m.beginnings[0])+t))
	}
	return tails
}

// listSequences finds the first and second halves of the sequences that some type can emit.
func (m *Model) listSequences() (err error) {
	var possible []bool
	for _, f := range m.problem.Followers {
		for _, p := range f.Initial {
			possible = append(possible, p > 0)
		}
	}
	half := m.problem.Observations / 2
	if m.beginnings, possible, err = m.words(possible, m.problem.Observations-half, 1); err != nil {
		return err
	}
	m.endings, _, err = m.words(possible, half, len(m.beginnings))
	return err
}

// words returns the words of a length that some type can emit from the states marked in [type][state],
// and marks the states in which it can be after one. Each word will be joined with so many partners.
func (m *Model) words(from []bool, length, partners int) (words [][]int, after []bool, err error) {
	after = make([]bool, len(from))
	var word []int
	var extend func(possible []bool) error
	extend = func(possible []bool) error {
		if len(word) == length {
			words = append(words, slices.Clone(word))
			for k := range after {
				after[k] = after[k] || possible[k]
			}
			return m.checkExactSum(len(words), partners)
		}
		for symbol := range m.symbols {
			if next := m.step(possible, symbol); next != nil {
				word = append(word, symbol)
				if err := extend(next); err != nil {
					return err
				}
				word = word[:len(word)-1]
			}
		}
		return nil
	}
	err = extend(from)
	return words, after, err
}

// step marks the states that can follow a marked one that shows the symbol. It is nil if there are none.
func (m *Model) step(possible []bool, symbol int) (next []bool) {
	for i, f := range m.problem.Followers {
		for _, t := range f.Transitions {
			if possible[i*m.states+t.State] && f.Emissions.At(t.State, symbol) > 0 {
				if next == nil {
					next = make([]bool, len(possible))
				}
				next[i*m.states+t.Next] = true
			}
		}
	}
	return next
}
