package hmm

import "math"

// One scale for a whole belief fails when a state fades until it underflows, and later proves
// the best explanation after all. That needs two things, each cheap to rule out:
// a belief with an element near underflow, and a likelihood far below the highest that the model allows.
const (
	underflowBits = 700 // an element below 2^−underflowBits is near underflow
	harmlessNats  = 600 // nothing that underflowed can matter within this of the highest
	// endingBits bounds the spread of an ending's message, so that its product with
	// a beginning's cannot underflow unless that was near it already.
	endingBits = 256
)

// bounds says how far one type's parameters can move the weight of a path.
type bounds struct {
	startBits, stepBits float64 // binary orders of magnitude, for the start and for each symbol
	logMass, logGain    float64 // log P ≤ logMass + logGain·length
}

// extremes tracks the least positive and the greatest number. It starts as {1, 1}.
type extremes struct{ least, most float64 }

func (x *extremes) include(v float64) {
	if v < x.least && v > 0 {
		x.least = v
	} else if v > x.most {
		x.most = v
	}
}

func (x extremes) bits() float64 { return math.Log2(x.most) - math.Log2(x.least) }

func (m *model) bounds(p Params) bounds {
	starts, emissions, moves := extremes{1, 1}, extremes{1, 1}, extremes{1, 1}
	var mass float64
	for _, state := range m.state {
		starts.include(p.Initial[state])
		mass += p.Initial[state]
		for _, v := range p.Emissions[int(state)*m.Symbols:][:m.Symbols] {
			emissions.include(v)
		}
	}
	for step := range m.steps() {
		transitions, from, outflow := m.after(p.Transitions, step), int32(0), 0.0
		for _, e := range m.edges {
			if e.from != from {
				moves.include(outflow)
				from, outflow = e.from, 0
			}
			moves.include(transitions[e.entry])
			outflow += transitions[e.entry]
		}
		moves.include(outflow)
	}
	return bounds{
		startBits: starts.bits(), stepBits: emissions.bits() + moves.bits(),
		logMass: math.Log(max(mass, 1)), logGain: math.Log(emissions.most) + math.Log(moves.most),
	}
}

// underflowMatters reports whether a sequence is so unlikely that a path lost to underflow could
// change its likelihood.
func (b bounds) underflowMatters(logLik float64, length int) bool {
	return length > 0 && logLik < b.logMass+b.logGain*float64(length)-harmlessNats
}

// underflowCanMatter reports whether underflowMatters can hold for any possible sequence of a length.
func (b bounds) underflowCanMatter(length int) bool {
	return (b.startBits+b.stepBits*float64(length))*math.Ln2+b.logMass > harmlessNats
}

// underflowCheck tells an engine how to look for elements near underflow: at every so many
// positions, for one below floor. If it finds none, there was none in between.
type underflowCheck struct {
	every       int // 0 if no element can come near underflow
	floor       float64
	endingDepth int // the most symbols that an ending may have
}

// newUnderflowCheck spaces the looks. One symbol moves an element by at most step bits, so an element that
// is above 2^(start + step·(every+1) − underflowBits) at one look is above 2^−underflowBits until the next.
// No looks are needed if even a whole sequence cannot move it that far.
func newUnderflowCheck(types []bounds, length int) underflowCheck {
	start, step := 0.0, 1.0
	for _, b := range types {
		start, step = max(start, b.startBits), max(step, b.stepBits)
	}
	steps := int(endingBits / step)
	w := underflowCheck{endingDepth: min(steps, maxEndingDepth)}
	if start+step*float64(length) > underflowBits {
		w.every = max(1, steps)
		w.floor = math.Exp2(start + step*float64(w.every+1) - underflowBits)
	}
	return w
}

// tooLate reports whether elements can underflow before the first look at them.
func (w underflowCheck) tooLate() bool { return w.floor >= 1 }

func (w underflowCheck) nearUnderflow(x float64) bool { return x < w.floor && x > 0 }
