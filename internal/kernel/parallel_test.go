package kernel

import (
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"
)

// count runs a job whose workers write without locks, so the race detector
// sees any two that share a number.
func count(t *testing.T, tasks int, also func()) {
	runs, byWorker := make([]int, tasks), make([]int, Workers())
	Parallel(tasks, func(worker, task int) {
		runs[task]++
		byWorker[worker]++
		also()
	})
	if !slices.Equal(runs, slices.Repeat([]int{1}, tasks)) {
		t.Errorf("tasks ran %v times", runs)
	}
}

func TestParallelFollowsGOMAXPROCS(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, procs := range []int{2, 8, 1, 3} {
		runtime.GOMAXPROCS(procs)
		for tasks := range 300 {
			count(t, tasks%20, runtime.Gosched)
		}
		time.Sleep(20 * spinTime)
		together(procs, func(int) {})
	}
}

// together runs tasks that cannot finish unless each has a worker of its own.
func together(workers int, then func(worker int)) {
	var arrived sync.WaitGroup
	arrived.Add(workers)
	Parallel(workers, func(worker, _ int) {
		arrived.Done()
		arrived.Wait()
		then(worker)
	})
}

func TestParallelNestedAndConcurrent(t *testing.T) {
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for range 200 {
				count(t, 5, func() { count(t, 3, func() {}) })
			}
		})
	}
	callers.Wait()
}

func TestParallelRaisesPanicOnCaller(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	for culprit := range 3 {
		if got := panics(func() {
			together(3, func(worker int) {
				if worker == culprit {
					panic(worker)
				}
			})
		}); got != culprit {
			t.Errorf("recovered %v, want %v", got, culprit)
		}
	}
	together(3, func(int) {})
}

func TestParallelDoesNotAllocate(t *testing.T) {
	// AllocsPerRun sets GOMAXPROCS to 1, at which Parallel would not reach the pool.
	if n := testing.AllocsPerRun(100, func() { shared.run(2, 4, func(_, _ int) { runtime.Gosched() }) }); n > 0 {
		t.Errorf("%v allocations, want none", n)
	}
}

func BenchmarkParallel(b *testing.B) {
	x := make([]float64, 16*4096)
	do := func(_, task int) { Map(Tanh, x[task*4096:][:4096], []float64{1}, nil, nil) }
	for b.Loop() {
		Parallel(16, do)
	}
}
