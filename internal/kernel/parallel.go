package kernel

import (
	"runtime"
	"sync/atomic"
	"time"
)

// Workers returns how many goroutines Parallel may use.
func Workers() int { return runtime.GOMAXPROCS(0) }

// Parallel calls do once for each task in [0, tasks) and returns when all are
// done. Calls that run at the same time have different workers, each below
// Workers(); the caller is worker 0. While one Parallel is running, any other
// runs wholly on its own caller. A panic in a task cancels the tasks not yet
// begun and is raised again on the caller.
//
// Parallel allocates nothing, but do escapes: a closure made for each call is
// allocated by that call.
func Parallel(tasks int, do func(worker, task int)) {
	if tasks > 1 {
		if workers := min(tasks, Workers()); workers > 1 && shared.busy.CompareAndSwap(false, true) {
			shared.run(workers, tasks, do)
			return
		}
	}
	for task := range tasks {
		do(0, task)
	}
}

// spinTime is how long a goroutine polls before it sleeps. Waking takes about
// as long as a small job, and jobs come in bursts.
const spinTime = 100 * time.Microsecond

// The fields of pool.gate.
const (
	open   = 1 << 31  // helpers may join the job
	inside = open - 1 // how many have joined and not yet left
	oneJob = 1 << 32  // the upper half numbers the jobs
)

// pool runs one job at a time. The caller waits only for the helpers that
// joined, so one that is slow to wake delays nobody.
type pool struct {
	busy    atomic.Bool
	helpers []*helper
	empty   chan struct{} // from the last helper to leave a closed job

	// These change only while the gate is closed and nobody is inside.
	do    func(worker, task int)
	tasks int

	workers atomic.Int64
	failure atomic.Pointer[any]
	gate    atomic.Uint64
	_       [64]byte // keeps next off the cache line that idle helpers poll
	next    atomic.Int64
}

type helper struct {
	asleep atomic.Bool // whoever clears it, other than the helper, sends on wake
	wake   chan struct{}
}

var shared = pool{empty: make(chan struct{}, 1)}

func (p *pool) run(workers, tasks int, do func(worker, task int)) {
	for len(p.helpers) < workers-1 {
		h := &helper{wake: make(chan struct{}, 1)}
		p.helpers = append(p.helpers, h)
		go p.serve(h, len(p.helpers))
	}
	p.do, p.tasks = do, tasks
	p.workers.Store(int64(workers))
	p.next.Store(0)
	p.gate.Add(oneJob + open)
	for _, h := range p.helpers[:workers-1] {
		if h.asleep.Load() && h.asleep.CompareAndSwap(true, false) {
			h.wake <- struct{}{}
		}
	}
	defer p.finish()
	p.work(0)
}

func (p *pool) work(worker int) {
	do, tasks := p.do, int64(p.tasks)
	for task := p.next.Add(1) - 1; task < tasks; task = p.next.Add(1) - 1 {
		do(worker, int(task))
	}
}

// finish closes the job, waits for its helpers and frees the pool.
func (p *pool) finish() {
	p.next.Store(int64(p.tasks)) // in case the caller is panicking
	if p.gate.And(^uint64(open))&inside > 0 {
		spin(func() bool { return len(p.empty) > 0 })
		<-p.empty
	}
	failure := p.failure.Swap(nil)
	p.do = nil
	p.busy.Store(false)
	if failure != nil {
		panic(*failure)
	}
}

// serve is the life of a helper.
func (p *pool) serve(h *helper, worker int) {
	var gate, last uint64
	wanted := func() bool {
		gate = p.gate.Load()
		return gate/oneJob != last && int64(worker) < p.workers.Load()
	}
	for {
		if !spin(wanted) {
			h.asleep.Store(true)
			if !wanted() || !h.asleep.CompareAndSwap(true, false) {
				<-h.wake
			}
			continue
		}
		if gate&open == 0 {
			last = gate / oneJob
		} else if p.gate.CompareAndSwap(gate, gate+1) {
			last = gate / oneJob
			p.help(worker)
		}
	}
}

func (p *pool) help(worker int) {
	defer func() {
		if r := recover(); r != nil {
			failure := r // so that only a panic allocates
			p.failure.CompareAndSwap(nil, &failure)
			p.next.Store(int64(p.tasks))
		}
		if p.gate.Add(^uint64(0))&(open|inside) == 0 {
			p.empty <- struct{}{}
		}
	}()
	p.work(worker)
}

// spin polls ready for spinTime, yielding now and then, and reports whether it held.
func spin(ready func() bool) bool {
	if ready() {
		return true
	}
	for start := time.Now(); time.Since(start) < spinTime; runtime.Gosched() {
		for range 1000 {
			if ready() {
				return true
			}
		}
	}
	return false
}
