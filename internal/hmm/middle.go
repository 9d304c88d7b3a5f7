package hmm

import (
	"math"

	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/kernel/lanes"
	"github.com/gradus-go/gradus/internal/limit"
)

// middleEngine meets in the middle. With α and β the messages of a sequence's two sides,
// its likelihood is Σₛ α(s) E(s, pivot) β(s).
type middleEngine struct {
	*model
	corpus  *corpus
	chains  []chain
	chunks  []chunk
	shards  int       // shard j takes chunks j, j+shards, …
	parts   []partial // [type][shard]
	joins   []float64 // [type][count]: the likelihoods, less their powers of two
	workers []*middleWorker

	// These belong to the call in progress.
	underflowCheck underflowCheck
	scores         scores
	cotangent      []float64
	params, grad   Params

	prepareTask, forwardTask, backwardTask, storeTask func(worker, task int)
}

type middleWorker struct {
	sweep
	spare         [2]messages // for chunks that keep none
	children      []int32     // all zero between uses
	weights       []float64
	nearUnderflow []bool
}

const (
	maxShards = 32
	// Beyond maxEndingDepth symbols, endings are too varied to share.
	maxEndingDepth = 8
)

func newMiddleEngine(m *model, c *corpus, chunks int, kept float64) (engine, error) {
	size := (c.count + chunks - 1) / chunks
	chunkBytes := float64(size*m.length+2) * float64(8*m.width()+16)
	keptChunks := min(chunks, int(kept/chunkBytes)/m.Types)
	shards := max(1, min(chunks, maxShards, int(keptBytes/m.chainBytes())/m.Types))
	bytes := float64(m.Types)*(float64(keptChunks)*chunkBytes+float64(2+shards)/2*m.chainBytes()) +
		2*chunkBytes*float64(min(kernel.Workers(), shards*m.Types))
	if err := limit.CheckMemory(describe(c.count, m.length), bytes); err != nil {
		return nil, err
	}
	e := &middleEngine{
		model: m, corpus: c, chains: m.newChains(), chunks: make([]chunk, chunks), shards: shards,
		parts: make([]partial, m.Types*shards), joins: make([]float64, m.Types*c.count),
	}
	for j := range e.chunks {
		e.chunks[j] = newChunk(share(c.count, chunks, j))
		if j < keptChunks {
			e.chunks[j].kept = make([][2]messages, m.Types)
		}
	}
	e.prepareTask = e.prepare
	e.forwardTask = func(worker, task int) { e.score(e.workers[worker], &e.chunks[task/m.Types], task%m.Types) }
	e.backwardTask = e.backwardShard
	e.storeTask = func(_, i int) { e.chains[i].store(m, m.ofType(e.grad, i), e.parts[i*shards:][:shards]) }
	return e, nil
}

func (e *middleEngine) forward(dst scores, p Params, w underflowCheck) error {
	e.scores, e.params, e.underflowCheck, e.workers = dst, p, w, forWorkers(e.workers)
	kernel.Parallel(2*len(e.chunks)+e.Types, e.prepareTask)
	kernel.Parallel(len(e.chunks)*e.Types, e.forwardTask)
	return nil
}

// prepare builds one side of a chunk. The tasks past the chunks load each type's parameters.
func (e *middleEngine) prepare(worker, task int) {
	if i := task - 2*len(e.chunks); i >= 0 {
		e.chains[i].load(e.model, e.ofType(e.params, i))
		return
	}
	e.chunks[task/2].build(e.corpus, task%2, e.underflowCheck.endingDepth, &e.workers[worker].children)
}

// sides returns the place for the messages of a chunk under type i.
func (w *middleWorker) sides(c *chunk, i int) *[2]messages {
	if c.kept == nil {
		return &w.spare
	}
	return &c.kept[i]
}

func (w *middleWorker) propagate(m *[2]messages, c *chunk, ch *chain) {
	for side := range m {
		w.forward(&m[side], &c.tries[side], ch, side, true)
	}
}

func (e *middleEngine) score(w *middleWorker, c *chunk, i int) {
	ch, m := &e.chains[i], w.sides(c, i)
	w.propagate(m, c, ch)
	at := i*e.corpus.count + c.first
	joins, logLik := e.joins[at:][:len(c.pivots)], e.scores.logLik[at:][:len(c.pivots)]
	lanes.Dots(joins, c.rows(m, beginning), pick(ch.emissions, c.pivots), c.rows(m, ending), ch.width)
	kernel.Map(kernel.Log, logLik, joins, nil, nil)
	for k := range logLik {
		exponent := m[beginning].exponent[c.leaves[beginning][k]] + m[ending].exponent[c.leaves[ending][k]]
		logLik[k] += float64(exponent) * math.Ln2
	}
	if e.underflowCheck.every > 0 {
		w.nearUnderflow = m[beginning].findNearUnderflow(w.nearUnderflow, &c.tries[beginning], e.underflowCheck)
		for k, leaf := range c.leaves[beginning] {
			e.scores.mayUnderflow[at+k] = e.scores.mayUnderflow[at+k] || w.nearUnderflow[leaf]
		}
	}
}

func (e *middleEngine) backward(grad Params, cotangent []float64) {
	e.grad, e.cotangent, e.workers = grad, cotangent, forWorkers(e.workers)
	kernel.Parallel(len(e.parts), e.backwardTask)
	kernel.Parallel(e.Types, e.storeTask)
	e.grad, e.cotangent = Params{}, nil
}

func (e *middleEngine) backwardShard(worker, task int) {
	i, shard := task%e.Types, task/e.Types
	part := &e.parts[i*e.shards+shard]
	part.reset(&e.chains[i], e.grad)
	for j := shard; j < len(e.chunks); j += e.shards {
		e.backwardChunk(part, e.workers[worker], &e.chunks[j], i)
	}
}

func (e *middleEngine) backwardChunk(grad *partial, w *middleWorker, c *chunk, i int) {
	ch, m := &e.chains[i], w.sides(c, i)
	if c.kept == nil {
		w.propagate(m, c, ch)
	}
	at := i*e.corpus.count + c.first
	w.weights = resize(w.weights, len(c.pivots))
	for k := range w.weights {
		w.weights[k] = weight(e.cotangent[at+k], e.joins[at+k])
	}
	if len(grad.Emissions) > 0 {
		lanes.Accumulate(pick(grad.Emissions, c.pivots), w.weights, c.rows(m, beginning), c.rows(m, ending), ch.width)
	}
	for side := range m {
		w.adjoint = zeroed(w.adjoint, len(m[side].rows))
		lanes.Accumulate(pick(w.adjoint, c.leaves[side]), w.weights, pick(ch.emissions, c.pivots), c.rows(m, 1-side), ch.width)
		w.backward(grad, &m[side], &c.tries[side], ch, side)
	}
}
