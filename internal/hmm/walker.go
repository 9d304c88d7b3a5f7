package hmm

import "github.com/gradus-go/gradus/internal/kernel/lanes"

// walker runs the forward and backward algorithms over the support of one sequence.
// It holds one worker's scratch. Its terms:
//
//   - The tape is the array that holds the beliefs, with a vector of the types' values for each row of the support.
//   - A place is the position of one such vector on the tape.
//   - A column maps each row to its place at one position of the sequence. A step reads through the column Src
//     and fills in the column Dst.
type walker struct {
	step     lanes.Step // Dst and Src are all zero between walks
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

// The tape begins with a vector of zeros, for every row outside the support, and the source.
const (
	sourcePlace = 1
	firstPlace  = 2
)

func (w *walker) prepare(t *tracer) {
	if w.sets == nil {
		rows := len(t.state)
		w.step.Dst, w.step.Src = make([]int32, rows+extraRows), make([]int32, rows+extraRows)
		w.source[0], w.sets = int32(rows+sourceRow), t.newSets()
	}
}

// begin puts v at the source, as if a step had left it there.
func (w *walker) begin(g *group, v lanes.Vec) {
	s := &w.step
	s.Lanes, s.Factors, s.Rows, s.Dst[w.source[0]] = g.lanes, g.factors, w.source[:], int32(sourcePlace*g.lanes)
	clear(s.Tape[:g.lanes])
	copy(s.Tape[sourcePlace*g.lanes:], v[:g.lanes])
}

// next aims the step at the given rows, reading from those of the last step.
func (w *walker) next(place int, rows, factor []int32) {
	s := &w.step
	s.Dst, s.Src, s.Stale, s.At, s.Rows, s.Factor = s.Src, s.Dst, s.Rows, (firstPlace+place)*s.Lanes, rows, factor
}

// end forgets where the last step left its rows.
func (w *walker) end() {
	for _, row := range w.step.Rows {
		w.step.Dst[row] = 0
	}
}

// outcome holds the likelihoods of a sequence, as total·2^exponent.
type outcome struct {
	total         lanes.Vec
	exponent      [lanes.Width]int
	nearUnderflow [lanes.Width]bool
}

// forward scores a sequence. With record set, it leaves every belief
// on the tape, in the order of the support; otherwise two places take turns.
func (w *walker) forward(g *group, sequence []int32, s *supports, check underflowCheck, record bool) (r outcome) {
	if len(sequence) == 0 {
		return outcome{total: g.mass}
	}
	column := len(w.step.Dst)
	places := 2 * column
	if record {
		places = s.offset(len(sequence))
	}
	w.step.Tape, w.rescales = resize(w.step.Tape, (firstPlace+places)*g.lanes), w.rescales[:0]
	w.begin(g, lanes.Vec{1, 1, 1, 1, 1, 1, 1, 1})
	graph := &g.initial
	for at, symbol := range sequence {
		place := at % 2 * column
		if record {
			place = s.offset(at)
		}
		w.next(place, s.at(at), g.factor[symbol])
		w.step.Forward(graph)
		if needsRescaling(w.step.Sum[:g.types]) {
			w.rescale(at, &r.exponent)
		}
		if check.every > 0 && at%check.every == 0 {
			for k, x := range w.result() {
				if check.nearUnderflow(x) {
					r.nearUnderflow[k%g.lanes] = true
				}
			}
		}
		graph = &g.entering[min(at, len(g.entering)-1)]
	}
	w.end()
	r.total = w.step.Sum
	return r
}

// result returns the vectors that the last step wrote.
func (w *walker) result() []float64 { return w.step.Tape[w.step.At:][:len(w.step.Rows)*w.step.Lanes] }

func needsRescaling(totals []float64) bool {
	for _, total := range totals {
		if !inRange(total) && total != 0 {
			return true
		}
	}
	return false
}

// rescale brings the total of the last step near 1 in every lane.
func (w *walker) rescale(at int, exponent *[lanes.Width]int) {
	r := rescale{at: at}
	for lane, total := range w.step.Sum[:w.step.Lanes] {
		factor, e := rescaling(total)
		r.factor[lane], w.step.Sum[lane] = factor, total*factor
		exponent[lane] += e
	}
	w.scale(&r.factor)
	w.rescales = append(w.rescales, r)
}

// scale multiplies the result of the last step.
func (w *walker) scale(factor *lanes.Vec) {
	vectors := w.result()
	for k := range vectors {
		vectors[k] *= factor[k&(w.step.Lanes-1)]
	}
}

// backward follows a forward that recorded. Given the cotangent of the total, it adds the
// derivative for each step and edge of g.leaving to grad. Each belief gives way to its own cotangent.
func (w *walker) backward(grad []float64, g *group, sequence []int32, s *supports, cotangent lanes.Vec) {
	w.begin(g, cotangent)
	rescales := w.rescales
	for at := len(sequence) - 1; at >= 0; at-- {
		w.next(s.offset(at), s.at(at), g.factor[sequence[at]])
		if at == len(sequence)-1 {
			w.step.Forward(&g.final)
		} else {
			step := min(at, len(g.leaving)-1)
			size := len(g.leaving[step].Weights)
			w.step.Backward(&g.leaving[step], grad[step*size:][:size])
		}
		if n := len(rescales) - 1; n >= 0 && rescales[n].at == at {
			w.scale(&rescales[n].factor)
			rescales = rescales[:n]
		}
	}
	w.end()
}
