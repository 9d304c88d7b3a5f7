package hmm

import (
	"fmt"
	"math"

	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/limit"
)

// Batch scores a fixed number of sequences.
type Batch struct {
	model  *model
	engine engine
	corpus *corpus
	logLik []float64
}

// engine scores the sequences of a corpus.
type engine interface {
	forward(logLik []float64, p Params) error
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
	bytes := float64(count) * (12*float64(length) + 16*float64(s.Types) + 16)
	if err := limit.CheckMemory(describe(count, length), bytes); err != nil {
		return nil, err
	}
	b := &Batch{model: m, corpus: newCorpus(count, length, s.Symbols), logLik: make([]float64, s.Types*count)}
	if b.engine, err = build(m, b.corpus); err != nil {
		return nil, err
	}
	return b, nil
}

func describe(count, length int) string {
	return fmt.Sprintf("scoring %d sequences of length %d", count, length)
}

// Forward sets logLik, laid out [type][count], to the log-likelihoods of sequences, laid out
// [count][length]. Symbols are whole numbers from 0, and −1 pads the end of a shorter sequence.
// An impossible sequence scores −Inf. The fields of p that are fixed are not read.
func (b *Batch) Forward(logLik []float64, p Params, sequences []float64) error {
	p = b.model.resolve(p)
	if err := b.model.checkSizes(p, false); err != nil {
		return err
	}
	if len(logLik) != len(b.logLik) {
		return fmt.Errorf("there are %d log-likelihoods, but room for %d", len(b.logLik), len(logLik))
	}
	if err := b.corpus.read(sequences); err != nil {
		return err
	}
	err := b.engine.forward(b.logLik, p)
	copy(logLik, b.logLik)
	return err
}

// Backward sets grad to the gradient of Σ cotangent·logLik. It follows a successful Forward with
// the same parameters and sequences, any number of times. The fields of grad that are fixed must
// be nil, and others may be. A zero cotangent contributes zero even to an impossible sequence;
// any other makes the whole gradient of that type NaN.
func (b *Batch) Backward(grad, _ Params, _, cotangent []float64) {
	b.engine.backward(grad, cotangent)
	if kernel.Finite(b.logLik) {
		return
	}
	count := b.corpus.count
	for i := range b.model.Types {
		for k := i * count; k < (i+1)*count; k++ {
			if cotangent[k] != 0 && (math.IsInf(b.logLik[k], 0) || math.IsNaN(b.logLik[k])) {
				b.model.ofType(grad, i).fill(math.NaN())
				break
			}
		}
	}
}
