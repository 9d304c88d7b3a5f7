package hmm

import (
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/limit"
)

// Batch scores a fixed number of sequences.
type Batch struct {
	model   *model
	engine  engine
	corpus  *corpus
	scores  scores
	bounds  []bounds // by type
	saved   Params   // a copy of the varying parameters, made only if Backward may need the wideScorer
	workers []*wideScorer

	// extended takes over the calls whose sequences have missing symbols. It is made at the first.
	extended *extendedBatch

	// These belong to the latest call.
	params, grad               Params
	cotangent, engineCotangent []float64 // engineCotangent is zero where mayUnderflow is set

	boundsTask, rescoreTask, backwardWideTask func(worker, i int)
}

// scores holds what is known of each type and sequence, laid out [type][count].
type scores struct {
	logLik       []float64
	mayUnderflow []bool // whether the engine's result may have suffered from underflow
}

// engine scores the sequences of a corpus.
type engine interface {
	// forward sets mayUnderflow[k] when a belief nears underflow, and clears none.
	// Batch scores those sequences again with an exponent for each state.
	forward(dst scores, p Params, w underflowCheck) error
	// backward follows forward. It gives no weight to a sequence of likelihood zero.
	backward(grad Params, cotangent []float64)
}

// keptBytes bounds what Forward keeps for Backward. The rest is computed again.
const keptBytes = 200 << 20

// NewBatch prepares for count sequences of at most the given length.
func NewBatch(s Structure, count, length int) (*Batch, error) {
	return newBatch(s, count, length, func(m *model, c *corpus) (engine, error) {
		kept := min(keptBytes, limit.Memory()/5)
		if s.Fixed.Emissions != nil && s.Fixed.Initial != nil && supportCost(m, count) < middleCost(m, count) {
			return newSupportEngine(m, c, kept/4)
		}
		return newMiddleEngine(m, c, chunkCount(m, count), kept)
	})
}

func newBatch(s Structure, count, length int, build func(*model, *corpus) (engine, error)) (*Batch, error) {
	if count < 0 || length < 0 {
		return nil, fmt.Errorf("a batch cannot hold %d sequences of length %d", count, length)
	}
	m, err := newModel(s, length)
	if err != nil {
		return nil, err
	}
	const (
		perSymbol   = 8 + 4   // bytes: the caller's float64, and the corpus's int32
		perScore    = 3*8 + 1 // a log-likelihood, its cotangent as given and as the engine gets it, and a flag
		perSequence = 16      // its length, and room for an engine's indices
	)
	bytes := float64(count) * (perSymbol*float64(length) + perScore*float64(s.Types) + perSequence)
	if err := limit.CheckMemory(describe(count, length), bytes); err != nil {
		return nil, err
	}
	n := s.Types * count
	b := &Batch{
		model: m, corpus: newCorpus(count, length, s.Symbols), bounds: make([]bounds, s.Types),
		scores: scores{make([]float64, n), make([]bool, n)}, engineCotangent: make([]float64, n),
	}
	b.boundsTask = func(_, i int) { b.bounds[i] = m.bounds(m.ofType(b.params, i)) }
	b.rescoreTask, b.backwardWideTask = b.rescore, b.backwardWide
	if b.engine, err = build(m, b.corpus); err != nil {
		return nil, err
	}
	return b, nil
}

func describe(count, length int) string {
	return fmt.Sprintf("scoring %d sequences of length %d", count, length)
}

// Forward sets logLik, laid out [type][count], to the log-likelihoods of sequences, laid out
// [count][length]. Symbols are whole numbers from 0, and −1 or NaN pads the end of a shorter sequence.
// Before the last symbol either is a missing symbol, which every state emits with probability 1.
// An impossible sequence scores −Inf. The fields of p that are fixed are not read.
func (b *Batch) Forward(logLik []float64, p Params, sequences []float64) error {
	p = b.model.resolve(p)
	if err := b.model.checkSizes(p, false); err != nil {
		return err
	}
	if len(logLik) != len(b.scores.logLik) {
		return fmt.Errorf("there are %d log-likelihoods, but room for %d", len(b.scores.logLik), len(logLik))
	}
	if err := b.corpus.read(sequences); err != nil {
		return err
	}
	if b.hasMissing() {
		return b.forwardExtended(logLik, p)
	}
	b.params, b.workers = p, forWorkers(b.workers)
	kernel.Parallel(b.model.Types, b.boundsTask)
	w := newUnderflowCheck(b.bounds, b.model.length)
	if b.model.Steps > 1 && slices.ContainsFunc(b.corpus.lengths, func(n int32) bool { return int(n) < b.model.length }) {
		w.endingDepth = 0 // sequences that stop at different steps cannot share an ending
	}
	clear(b.scores.mayUnderflow)
	for k := 0; w.tooLate() && k < len(logLik); k++ {
		b.scores.mayUnderflow[k] = true
	}
	if err := b.engine.forward(b.scores, p, w); err != nil {
		return err
	}
	if w.every > 0 {
		kernel.Parallel(b.model.Types, b.rescoreTask)
	}
	b.save(w)
	copy(logLik, b.scores.logLik)
	return nil
}

// save lets go of the caller's parameters, after copying them if the wideScorer may need them.
func (b *Batch) save(w underflowCheck) {
	needed := w.every > 0
	for _, bounds := range b.bounds {
		needed = needed || bounds.underflowCanMatter(b.model.length)
	}
	keep := func(dst, src, fixed []float64) []float64 {
		if !needed || fixed != nil {
			return dst[:0]
		}
		return append(dst[:0], src...)
	}
	s, p, fixed := b.saved, b.params, b.model.Fixed
	b.saved = Params{
		keep(s.Transitions, p.Transitions, fixed.Transitions),
		keep(s.Emissions, p.Emissions, fixed.Emissions),
		keep(s.Initial, p.Initial, fixed.Initial),
	}
	b.params = b.model.resolve(b.saved)
}

// underflowMatters reports whether underflow could matter to sequence k under type i.
func (b *Batch) underflowMatters(i, k int) bool {
	return b.bounds[i].underflowMatters(b.scores.logLik[i*b.corpus.count+k], int(b.corpus.lengths[k]))
}

// rescore clears mayUnderflow for type i where underflow cannot matter, and scores the other
// marked sequences again with the wideScorer.
func (b *Batch) rescore(worker, i int) {
	p := b.model.ofType(b.params, i)
	for k := range b.corpus.count {
		at := i*b.corpus.count + k
		b.scores.mayUnderflow[at] = b.scores.mayUnderflow[at] && b.underflowMatters(i, k)
		if b.scores.mayUnderflow[at] {
			b.scores.logLik[at] = b.workers[worker].forward(b.model, p, b.corpus.sequence(k)).log()
		}
	}
}

// Backward sets grad to the gradient of Σ cotangent·logLik. It follows a successful Forward,
// any number of times, and does not read the parameters and sequences again. The fields of grad
// that are fixed must be nil, and others may be. A zero cotangent contributes zero even to an
// impossible sequence, for which see AddBoundarySlopes; any other makes the whole gradient of that
// type NaN.
func (b *Batch) Backward(grad, _ Params, _, cotangent []float64) {
	if b.hasMissing() {
		b.extended.backward(grad, cotangent)
		return
	}
	b.grad, b.cotangent, b.workers = grad, cotangent, forWorkers(b.workers)
	b.backwardByEngine()
	if b.markOverflows() {
		b.backwardByEngine()
	}
	if slices.Contains(b.scores.mayUnderflow, true) || !kernel.Finite(b.scores.logLik) {
		kernel.Parallel(b.model.Types, b.backwardWideTask)
	}
}

// backwardByEngine sets the gradient to that of the scores that underflow has not touched.
func (b *Batch) backwardByEngine() {
	copy(b.engineCotangent, b.cotangent)
	for k, mayUnderflow := range b.scores.mayUnderflow {
		if mayUnderflow {
			b.engineCotangent[k] = 0
		}
	}
	b.engine.backward(b.grad, b.engineCotangent)
}

// markOverflows hands the very unlikely sequences of each type whose gradient is not finite to the
// wideScorer, and reports whether there were any. The cotangent of a state that a sequence has ruled
// out, but that would explain the rest far better, can overflow and then meet the zero that rules it out.
func (b *Batch) markOverflows() (found bool) {
	count := b.corpus.count
	for i, bounds := range b.bounds {
		if !bounds.underflowCanMatter(b.model.length) || b.model.ofType(b.grad, i).finite() {
			continue
		}
		for k := range count {
			if b.engineCotangent[i*count+k] != 0 && b.underflowMatters(i, k) {
				b.scores.mayUnderflow[i*count+k], found = true, true
			}
		}
	}
	return found
}

// backwardWide adds to type i's gradient the sequences that backwardByEngine left out. It makes the
// gradient NaN if a score that is not finite has a cotangent.
func (b *Batch) backwardWide(worker, i int) {
	c, p, grad := b.workers[worker], b.model.ofType(b.params, i), b.model.ofType(b.grad, i)
	for k := range b.corpus.count {
		switch at := i*b.corpus.count + k; {
		case b.cotangent[at] == 0:
		case !kernel.Finite(b.scores.logLik[at : at+1]):
			grad.fill(math.NaN())
			return
		case b.scores.mayUnderflow[at]:
			likelihood := c.forward(b.model, p, b.corpus.sequence(k))
			c.backward(grad, widen(b.cotangent[at]).over(likelihood))
		}
	}
}
