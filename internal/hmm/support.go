package hmm

import (
	"cmp"
	"math"

	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/kernel/lanes"
	"github.com/gradus-go/gradus/internal/limit"
)

// supportEngine walks the support of each sequence. It needs fixed emissions and starts.
// Backward computes the beliefs again, so memory grows with one sequence rather than with all.
type supportEngine struct {
	*tracer
	corpus            *corpus
	entering, leaving adjacency
	groups            []group
	shards            []shard
	workers           []*walker
	keptBytes         int     // the bound on each shard's supports
	visitBytes        float64 // what each row of a support costs over all workers
	memory            float64

	// These belong to the call in progress.
	transitions, logLik, cotangent, grad []float64

	loadTask, forwardTask, backwardTask, storeTask func(worker, task int)
}

// shard is a run of sequences with its own part of the gradient.
type shard struct {
	first, last int
	kept        supports // of the sequences before firstLost
	firstLost   int
	grad        []lanes.Vec // [group][edge of leaving]
	err         error
}

const (
	vecBytes = 8 * lanes.Width
	// storeTasks is the number of pieces in which the shards' gradients are summed.
	storeTasks = 8
)

func newSupportEngine(m *model, c *corpus, kept float64) (engine, error) {
	groups := lanes.Pad(m.Types) / lanes.Width
	gradBytes := float64(groups) * float64(2*len(m.edges)+len(m.state)) * vecBytes
	// A shard must do enough work to pay for clearing and summing its gradient.
	shards := min(maxShards, int(supportCost(m, c.count)/gradBytes), int(4*kept/gradBytes))
	shards = max(1, min(c.count, max(2, shards&^1)))
	workers := float64(min(shards, kernel.Workers()))
	bytes := float64(3+shards)*gradBytes + workers*float64(m.length+1)*float64(8*m.words()+128) +
		float64(m.Symbols)*float64(8*m.words()+4*groups*len(m.state))
	if err := limit.CheckMemory(describe(c.count, m.length), bytes); err != nil {
		return nil, err
	}
	e := &supportEngine{
		tracer: newTracer(m), corpus: c, entering: newAdjacency(m, true), leaving: newAdjacency(m, false),
		shards: make([]shard, shards), keptBytes: int(kept) / shards,
		visitBytes: workers * (vecBytes + 8), memory: limit.Memory(),
	}
	for j := range groups {
		e.groups = append(e.groups, newGroup(m, j*lanes.Width, e.entering, e.leaving))
	}
	for j := range e.shards {
		e.shards[j].first, e.shards[j].last = share(c.count, shards, j)
	}
	e.loadTask, e.forwardTask, e.backwardTask, e.storeTask = e.load, e.forwardShard, e.backwardShard, e.store
	return e, nil
}

func (e *supportEngine) forward(logLik []float64, p Params) (err error) {
	e.transitions, e.logLik, e.workers = p.Transitions, logLik, forWorkers(e.workers)
	kernel.Parallel(2*len(e.groups), e.loadTask)
	kernel.Parallel(len(e.shards), e.forwardTask)
	e.transitions = nil
	for j := range e.shards {
		err = cmp.Or(err, e.shards[j].err)
	}
	return err
}

func (e *supportEngine) load(_, task int) {
	if g := &e.groups[task/2]; task%2 == 0 {
		g.load(g.entering.Weights, &e.entering, e.transitions, e.entries())
	} else {
		g.load(g.leaving.Weights, &e.leaving, e.transitions, e.entries())
	}
}

// appendSupport adds the support of a sequence to dst and returns a view of it.
func (e *supportEngine) appendSupport(dst *supports, w *walker, sequence []int32) (supports, error) {
	e.trace(w.sets, sequence)
	first, before := dst.positions(), len(dst.rows)
	for at := range sequence {
		dst.add(&w.sets[at], e.row)
		if bytes := float64(len(dst.rows)-before) * e.visitBytes; bytes > e.memory {
			whole := bytes * float64(len(sequence)) / float64(at+1)
			if err := limit.CheckMemory(describe(e.corpus.count, e.length), whole); err != nil {
				return supports{}, err
			}
		}
	}
	return dst.view(first, len(sequence)), nil
}

func (e *supportEngine) forwardShard(worker, task int) {
	w, sh := e.workers[worker], &e.shards[task]
	w.prepare(e.tracer)
	sh.kept.truncate(0)
	sh.firstLost, sh.err = sh.first, nil
	for k := sh.first; k < sh.last; k++ {
		sequence, dst := e.corpus.sequence(k), &w.spare
		w.spare.truncate(0)
		if 4*len(sh.kept.rows)+8*len(sh.kept.bounds) < e.keptBytes {
			dst, sh.firstLost = &sh.kept, k+1
		}
		var s supports
		if s, sh.err = e.appendSupport(dst, w, sequence); sh.err != nil {
			return
		}
		for j := range e.groups {
			g := &e.groups[j]
			total, exponent := w.forward(g, sequence, &s, false)
			for lane := range g.types {
				e.logLik[(g.first+lane)*e.corpus.count+k] = math.Log(total[lane]) + float64(exponent[lane])*math.Ln2
			}
		}
	}
}

func (e *supportEngine) backward(grad Params, cotangent []float64) {
	if len(grad.Transitions) == 0 {
		return
	}
	e.grad, e.cotangent, e.workers = grad.Transitions, cotangent, forWorkers(e.workers)
	kernel.Parallel(len(e.shards)+e.Types, e.backwardTask)
	kernel.Parallel(storeTasks, e.storeTask)
	e.grad, e.cotangent = nil, nil
}

// backwardShard fills a shard's gradient. The tasks past the shards clear each type's result.
func (e *supportEngine) backwardShard(worker, task int) {
	if i := task - len(e.shards); i >= 0 {
		clear(e.grad[i*e.entries():][:e.entries()])
		return
	}
	w, sh, edges := e.workers[worker], &e.shards[task], len(e.leaving.entry)
	w.prepare(e.tracer)
	sh.grad = zeroed(sh.grad, len(e.groups)*edges)
	for k, position := sh.first, 0; k < sh.last; k++ {
		sequence := e.corpus.sequence(k)
		var s supports
		if k < sh.firstLost {
			s = sh.kept.view(position, len(sequence))
			position += len(sequence)
		} else {
			w.spare.truncate(0)
			s, _ = e.appendSupport(&w.spare, w, sequence) // Forward found that it fits.
		}
		for j := range e.groups {
			g := &e.groups[j]
			cotangent := g.gather(e.cotangent, e.corpus.count, k)
			if cotangent == (lanes.Vec{}) {
				continue
			}
			total, _ := w.forward(g, sequence, &s, true)
			for lane := range g.types {
				cotangent[lane] = weight(cotangent[lane], total[lane])
			}
			w.backward(sh.grad[j*edges:], g, sequence, &s, cotangent)
		}
	}
}

// store sums the shards' gradients over a range of edges.
func (e *supportEngine) store(_, task int) {
	edges, entries := len(e.leaving.entry), e.entries()
	first, last := share(edges, storeTasks, task)
	for j := range e.groups {
		g := &e.groups[j]
		for n := range e.shards {
			part := e.shards[n].grad[j*edges:][first:last]
			for k, entry := range e.leaving.entry[first:last] {
				if entry < 0 {
					continue
				}
				for lane, v := range part[k][:g.types] {
					e.grad[(g.first+lane)*entries+int(entry)] += v
				}
			}
		}
	}
}
