package hmm

import (
	"cmp"
	"fmt"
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
	keptBytes         int // the bound on each shard's supports
	maxVisits         int // the bound on the rows of one sequence's support

	// These belong to the call in progress.
	underflowCheck               underflowCheck
	scores                       scores
	transitions, cotangent, grad []float64

	loadTask, forwardTask, backwardTask, storeTask func(worker, task int)
}

// shard is a run of sequences with its own part of the gradient.
type shard struct {
	first, last     int
	kept            supports    // of the sequences before firstRecomputed
	firstRecomputed int         // the backward pass traces the supports of the rest again
	grad            [][]float64 // [group][step][edge of leaving][lane]
	err             error
}

// storeTasks is the number of pieces in which the shards' gradients are summed.
const storeTasks = 8

func newSupportEngine(m *model, c *corpus, kept float64) (engine, error) {
	groups, vecBytes := lanes.Pad(m.Types)/lanes.Width, float64(8*lanes.Fit(min(m.Types, lanes.Width)))
	gradBytes := float64(groups) * float64(m.steps()) * float64(2*len(m.edges)+len(m.state)) * vecBytes
	// A shard must do enough work to pay for clearing and summing its gradient.
	shards := min(maxShards, int(supportCost(m, c.count)/gradBytes), int(keptBytes/gradBytes))
	shards = max(1, min(c.count, max(2, shards&^1)))
	workers := float64(min(shards, kernel.Workers()))
	const perPosition = 128 // bytes that a walker holds beside the words of a set: its header, and a rescale
	bytes := float64(3+shards)*gradBytes + workers*float64(m.length+1)*float64(8*m.words()+perPosition) +
		float64(m.Symbols)*float64(8*m.words()+4*groups*len(m.state))
	if err := limit.CheckMemory(describe(c.count, m.length), bytes); err != nil {
		return nil, err
	}
	e := &supportEngine{
		tracer: newTracer(m), corpus: c, entering: newAdjacency(m, true), leaving: newAdjacency(m, false),
		shards: make([]shard, shards), keptBytes: int(kept) / shards,
		maxVisits: int(min(limit.Memory()/(workers*(vecBytes+8)), math.MaxInt32/lanes.Width-firstPlace)),
	}
	for j := range groups {
		e.groups = append(e.groups, newGroup(m, j*lanes.Width, e.entering, e.leaving))
	}
	for j := range e.shards {
		e.shards[j].first, e.shards[j].last = share(c.count, shards, j)
		e.shards[j].grad = make([][]float64, groups)
	}
	e.loadTask, e.forwardTask, e.backwardTask, e.storeTask = e.load, e.forwardShard, e.backwardShard, e.store
	return e, nil
}

func (e *supportEngine) forward(dst scores, p Params, w underflowCheck) (err error) {
	e.transitions, e.scores, e.underflowCheck, e.workers = p.Transitions, dst, w, forWorkers(e.workers)
	kernel.Parallel(2*len(e.groups)*e.steps(), e.loadTask)
	kernel.Parallel(len(e.shards), e.forwardTask)
	e.transitions = nil
	for j := range e.shards {
		err = cmp.Or(err, e.shards[j].err)
	}
	return err
}

func (e *supportEngine) load(_, task int) {
	g, step := &e.groups[task/2/e.steps()], task/2%e.steps()
	transitions, apart := e.transitions[step*e.entries():], e.steps()*e.entries()
	if task%2 == 0 {
		g.load(g.entering[step].Weights, &e.entering, transitions, apart)
	} else {
		g.load(g.leaving[step].Weights, &e.leaving, transitions, apart)
	}
}

// appendSupport adds the support of a sequence to dst and returns a view of it.
func (e *supportEngine) appendSupport(dst *supports, w *walker, sequence []int32) (supports, error) {
	e.trace(w.sets, sequence)
	first, before := dst.positions(), len(dst.rows)
	for at := range sequence {
		dst.add(&w.sets[at], e.row)
		if len(dst.rows)-before > e.maxVisits {
			return supports{}, fmt.Errorf("a sequence of length %d visits more than %d states in all, past the memory limit "+
				"(%s); cut it into shorter ones", len(sequence), e.maxVisits, limit.Remedy())
		}
	}
	return dst.view(first, len(sequence)), nil
}

func (e *supportEngine) forwardShard(worker, task int) {
	w, sh := e.workers[worker], &e.shards[task]
	w.prepare(e.tracer)
	sh.kept.truncate(0)
	sh.firstRecomputed, sh.err = sh.first, nil
	for k := sh.first; k < sh.last; k++ {
		sequence, dst := e.corpus.sequence(k), &w.spare
		w.spare.truncate(0)
		if 4*len(sh.kept.rows)+8*len(sh.kept.bounds) < e.keptBytes {
			dst, sh.firstRecomputed = &sh.kept, k+1
		}
		var s supports
		if s, sh.err = e.appendSupport(dst, w, sequence); sh.err != nil {
			return
		}
		for j := range e.groups {
			g := &e.groups[j]
			r := w.forward(g, sequence, &s, e.underflowCheck, false)
			for lane := range g.types {
				at := (g.first+lane)*e.corpus.count + k
				e.scores.logLik[at] = math.Log(r.total[lane]) + float64(r.exponent[lane])*math.Ln2
				e.scores.mayUnderflow[at] = e.scores.mayUnderflow[at] || r.nearUnderflow[lane]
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
		clear(e.ofType(Params{Transitions: e.grad}, i).Transitions)
		return
	}
	w, sh := e.workers[worker], &e.shards[task]
	w.prepare(e.tracer)
	for j := range e.groups {
		sh.grad[j] = zeroed(sh.grad[j], e.steps()*len(e.groups[j].leaving[0].Weights))
	}
	for k, position := sh.first, 0; k < sh.last; k++ {
		sequence := e.corpus.sequence(k)
		var s supports
		if k < sh.firstRecomputed {
			s = sh.kept.view(position, len(sequence))
			position += len(sequence)
		} else {
			w.spare.truncate(0)
			s, _ = e.appendSupport(&w.spare, w, sequence) // Forward found that it fits.
		}
		for j := range e.groups {
			g := &e.groups[j]
			cotangent := g.gather(e.cotangent, e.corpus.count, k)
			if len(sequence) == 0 || cotangent == (lanes.Vec{}) {
				continue
			}
			total := w.forward(g, sequence, &s, underflowCheck{}, true).total
			for lane := range g.types {
				cotangent[lane] = weight(cotangent[lane], total[lane])
			}
			w.backward(sh.grad[j], g, sequence, &s, cotangent)
		}
	}
}

// store sums the shards' gradients over a range of edges.
func (e *supportEngine) store(_, task int) {
	edges := len(e.leaving.entry)
	first, last := share(edges, storeTasks, task)
	for j := range e.groups {
		for step := range e.steps() {
			g := &e.groups[j]
			from, to := (step*edges+first)*g.lanes, (step*edges+last)*g.lanes
			sum := e.shards[0].grad[j][from:to]
			for n := 1; n < len(e.shards); n++ {
				kernel.Axpy(sum, 1, e.shards[n].grad[j][from:to])
			}
			for lane := range g.types {
				grad := e.grad[((g.first+lane)*e.steps()+step)*e.entries():]
				for k, entry := range e.leaving.entry[first:last] {
					if entry >= 0 {
						grad[entry] = sum[k*g.lanes+lane]
					}
				}
			}
		}
	}
}
