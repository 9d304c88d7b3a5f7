package hmm

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/num/dual"

	"github.com/gradus-go/gradus/internal/kernel"
)

// problem is a model with all its parameters, the fixed ones included.
type problem struct {
	Structure
	params Params
}

func fields(p *Params) [3]*[]float64 { return [3]*[]float64{&p.Transitions, &p.Emissions, &p.Initial} }

// varying returns a copy of the parameters that are not fixed.
func (p problem) varying() (v Params) {
	for f, field := range fields(&p.params) {
		if *fields(&p.Fixed)[f] == nil {
			*fields(&v)[f] = slices.Clone(*field)
		}
	}
	return v
}

func flatten(p Params) []float64 { return slices.Concat(p.Transitions, p.Emissions, p.Initial) }

func randomValues(rng *rand.Rand, n int, zeros float64) []float64 {
	x := make([]float64, n)
	for i := range x {
		if rng.Float64() >= zeros {
			x[i] = 0.1 + rng.Float64()
		}
	}
	return x
}

func randomPattern(rng *rand.Rand, states int, degree float64) *kernel.CSR {
	p := &kernel.CSR{Rows: states, Cols: states, Start: []int32{0}}
	for range states {
		for to := range int32(states) {
			if rng.Float64()*float64(states) < degree {
				p.Index = append(p.Index, to)
			}
		}
		p.Start = append(p.Start, int32(len(p.Index)))
	}
	return p
}

func oneOf[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// randomProblem has zeros and dead ends. With sensed set, emissions and starts are fixed.
func randomProblem(rng *rand.Rand, sensed bool) problem {
	s := Structure{Types: oneOf(rng, 1, 2, 3, 5, 9), States: oneOf(rng, 1, 2, 5, 9, 70, 140), Symbols: oneOf(rng, 1, 2, 3)}
	if s.States > 9 || rng.IntN(2) == 0 {
		s.Pattern = randomPattern(rng, s.States, 2.5)
	}
	zeros := oneOf(rng, 0, 0.2, 0.5)
	p := problem{s, Params{
		randomValues(rng, s.Types*s.entries(), zeros),
		randomValues(rng, s.Types*s.States*s.Symbols, zeros),
		randomValues(rng, s.Types*s.States, oneOf(rng, zeros, max(0, 1-2/float64(s.States)))),
	}}
	for f, field := range fields(&p.params) {
		if sensed && f > 0 || rng.IntN(4) == 0 {
			*fields(&p.Fixed)[f] = *field
		}
	}
	return p
}

// randomSequences returns sequences of unequal lengths, padded.
func randomSequences(rng *rand.Rand, count, length, symbols int) []float64 {
	all := slices.Repeat([]float64{-1}, count*length)
	for k := range count {
		for at := range oneOf(rng, length, rng.IntN(length+1)) {
			all[k*length+at] = float64(rng.IntN(symbols))
		}
	}
	return all
}

// eachEntry visits the transition entries without the package's help.
func (p problem) eachEntry(visit func(entry, from, to int)) {
	for from := range p.States {
		if p.Pattern == nil {
			for to := range p.States {
				visit(from*p.States+to, from, to)
			}
			continue
		}
		for k := p.Pattern.Start[from]; k < p.Pattern.Start[from+1]; k++ {
			visit(int(k), from, int(p.Pattern.Index[k]))
		}
	}
}

// textbook is the forward algorithm for type i over any semiring. number turns element k of
// field f of the parameters into one of its members.
func textbook[T any](p problem, i int, sequence []float64, number func(f, k int) T, zero T, plus, times func(a, b T) T) T {
	belief := make([]T, p.States)
	for s := range belief {
		belief[s] = number(2, i*p.States+s)
	}
	for at, symbol := range sequence {
		if symbol < 0 {
			break
		}
		if at > 0 {
			next, first := slices.Repeat([]T{zero}, p.States), i*p.entries()
			if p.Steps > 1 {
				first = (i*p.Steps + at - 1) * p.entries()
			}
			p.eachEntry(func(entry, from, to int) {
				next[to] = plus(next[to], times(belief[from], number(0, first+entry)))
			})
			belief = next
		}
		for s := range belief {
			belief[s] = times(belief[s], number(1, (i*p.States+s)*p.Symbols+int(symbol)))
		}
	}
	for _, b := range belief {
		zero = plus(zero, b)
	}
	return zero
}

func (p problem) logLikelihood(i int, sequence []float64) float64 {
	values := fields(&p.params)
	return textbook(p, i, sequence, func(f, k int) float64 { return math.Log((*values[f])[k]) }, math.Inf(-1),
		func(a, b float64) float64 { return floats.LogSumExp([]float64{a, b}) },
		func(a, b float64) float64 { return a + b })
}

// slope returns the derivative of a likelihood along a direction, by dual numbers,
// which have no truncation error and may start from a parameter of zero.
func (p problem) slope(i int, sequence []float64, direction Params) float64 {
	values, moves := fields(&p.params), fields(&direction)
	number := func(f, k int) dual.Number {
		if *moves[f] == nil {
			return dual.Number{Real: (*values[f])[k]}
		}
		return dual.Number{Real: (*values[f])[k], Emag: (*moves[f])[k]}
	}
	return textbook(p, i, sequence, number, dual.Number{}, dual.Add, dual.Mul).Emag
}

// wanted returns room, full of stale numbers, for a random choice of the varying gradients.
func (p problem) wanted(rng *rand.Rand) Params {
	grad := p.varying()
	for _, field := range fields(&grad) {
		if rng.IntN(5) == 0 {
			*field = nil
		}
	}
	return grad
}

// checkGradient compares grad with the gradient of Σ weights·likelihoods, along a random
// direction in each of its fields.
func (p problem) checkGradient(t *testing.T, rng *rand.Rand, grad Params, sequences [][]float64, weights []float64) {
	t.Helper()
	for f, field := range fields(&grad) {
		if *field == nil {
			continue
		}
		var direction Params
		*fields(&direction)[f] = randomValues(rng, len(*field), 0)
		var want, size float64
		for k, w := range weights {
			if w != 0 {
				term := w * p.slope(k/len(sequences), sequences[k%len(sequences)], direction)
				want, size = want+term, size+math.Abs(term)
			}
		}
		if got := floats.Dot(*field, flatten(direction)); !(math.Abs(got-want) <= 1e-11*size) {
			t.Errorf("field %d: slope %v, want %v", f, got, want)
		}
	}
}

func near(got, want, tolerance float64) bool {
	return got == want || math.Abs(got-want) <= tolerance*(1+min(math.Abs(got), math.Abs(want)))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func seeds(n uint64) uint64 {
	if testing.Short() {
		return n / 5
	}
	return n
}
