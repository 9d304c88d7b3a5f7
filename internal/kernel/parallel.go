package kernel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Workers returns how many goroutines Parallel may use.
func Workers() int { return runtime.GOMAXPROCS(0) }

// Parallel calls do once for each task in [0, tasks), with worker < Workers().
func Parallel(tasks int, do func(worker, task int)) {
	var next atomic.Int64
	work := func(worker int) {
		for t := int(next.Add(1)) - 1; t < tasks; t = int(next.Add(1)) - 1 {
			do(worker, t)
		}
	}
	var wg sync.WaitGroup
	for w := 1; w < min(tasks, Workers()); w++ {
		wg.Go(func() { work(w) })
	}
	work(0)
	wg.Wait()
}
