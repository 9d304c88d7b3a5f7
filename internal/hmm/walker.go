package hmm

import "github.com/gradus-go/gradus/internal/kernel/lanes"

// walker runs the forward and backward algorithms over the support of one sequence.
// It holds one worker's scratch.
type walker struct {
	step     lanes.Step  // Dst and Src are all zero between walks
	tape     []lanes.Vec // the beliefs, in the order of the support
	rescales []rescale
	source   [1]int32
	sets     []stateSet
	spare    supports // for sequences whose support is not kept
}

// rescale records that the belief at a position was multiplied by factor.
type rescale struct {
	at     int
	factor lanes.Vec
}

func (w *walker) prepare(t *tracer) {
	if w.sets == nil {
		rows := len(t.state)
		w.step.Dst, w.step.Src = make([]lanes.Vec, rows+extraRows), make([]lanes.Vec, rows+extraRows)
		w.source[0], w.sets = int32(rows+sourceRow), t.newSets()
	}
}

// begin puts v at the source, as if a step had left it there.
func (w *walker) begin(g *group, v lanes.Vec) {
	w.step.Dst[w.source[0]], w.step.Rows, w.step.Factors = v, w.source[:], g.factors
}

// next aims the step at the given rows, reading from those of the last step.
func (w *walker) next(rows, factor []int32) {
	s := &w.step
	s.Dst, s.Src, s.Stale, s.Rows, s.Factor = s.Src, s.Dst, s.Rows, rows, factor
}

// end zeroes what the last step left.
func (w *walker) end(g *group) {
	w.next(nil, nil)
	w.step.Forward(&g.final, nil)
}

// forward returns the likelihoods as total·2^exponent. With record set, it keeps every belief.
func (w *walker) forward(g *group, sequence []int32, s *supports, record bool) (total lanes.Vec, exponent [lanes.Width]int) {
	if len(sequence) == 0 {
		return g.mass, exponent
	}
	if record {
		w.tape = resize(w.tape, s.bounds[len(sequence)]-s.bounds[0])
	} else {
		w.tape = resize(w.tape, len(w.step.Dst))
	}
	w.rescales = w.rescales[:0]
	w.begin(g, allOnes)
	graph, tape := &g.initial, w.tape
	for at, symbol := range sequence {
		w.next(s.at(at), g.factor[symbol])
		w.step.Forward(graph, tape)
		if needsRescaling(w.step.Sum[:g.types]) {
			w.rescale(at, tape, &exponent)
		}
		if record {
			tape = tape[len(w.step.Rows):]
		}
		graph = &g.entering
	}
	total = w.step.Sum
	w.end(g)
	return total, exponent
}

func needsRescaling(totals []float64) bool {
	for _, total := range totals {
		if !inRange(total) && total != 0 {
			return true
		}
	}
	return false
}

// rescale brings the total of the last step near 1 in every lane.
func (w *walker) rescale(at int, tape []lanes.Vec, exponent *[lanes.Width]int) {
	r := rescale{at: at}
	for lane, total := range w.step.Sum {
		factor, e := rescaling(total)
		r.factor[lane], w.step.Sum[lane] = factor, total*factor
		exponent[lane] += e
	}
	w.scale(&r.factor)
	for k, row := range w.step.Rows {
		tape[k] = w.step.Dst[row]
	}
	w.rescales = append(w.rescales, r)
}

// scale multiplies the result of the last step.
func (w *walker) scale(factor *lanes.Vec) {
	for _, row := range w.step.Rows {
		v := &w.step.Dst[row]
		for lane := range v {
			v[lane] *= factor[lane]
		}
	}
}

// backward follows a forward that recorded. Given the cotangent of the total, it adds the
// derivative for each edge of g.leaving to grad.
func (w *walker) backward(grad []lanes.Vec, g *group, sequence []int32, s *supports, cotangent lanes.Vec) {
	w.begin(g, cotangent)
	rescales := w.rescales
	for at := len(sequence) - 1; at >= 0; at-- {
		w.next(s.at(at), g.factor[sequence[at]])
		tape := w.tape[s.bounds[at]-s.bounds[0]:]
		if at == len(sequence)-1 {
			w.step.Forward(&g.final, tape)
		} else {
			w.step.Backward(&g.leaving, tape, grad)
		}
		if n := len(rescales) - 1; n >= 0 && rescales[n].at == at {
			w.scale(&rescales[n].factor)
			rescales = rescales[:n]
		}
	}
	w.end(g)
}
