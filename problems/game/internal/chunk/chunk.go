// Package chunk reads the rows of tables, and spreads loops over them across the cores. It stands
// apart from the kernels so that the hand-derived route shares no code with the graph.
package chunk

import (
	"runtime"
	"sync"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"
)

// size is the number of rows in one task, enough to make the cost of handing it out negligible.
// It is fixed so that sums are grouped alike, and so rounded alike, at any thread count.
const size = 4096

// Each calls body on consecutive ranges that cover [0, n), on all cores.
func Each(n int, body func(lo, hi int)) {
	if n <= size {
		body(0, n)
		return
	}
	Tasks((n+size-1)/size, runtime.GOMAXPROCS(0), func(i int) { body(i*size, min((i+1)*size, n)) })
}

// Sum is Each for a body that returns a partial sum. It adds the parts in order.
func Sum(n int, body func(lo, hi int) float64) float64 {
	if n <= size {
		return body(0, n)
	}
	parts := make([]float64, (n+size-1)/size)
	Each(n, func(lo, hi int) { parts[lo/size] = body(lo, hi) })
	return floats.Sum(parts)
}

// Tasks calls task(0), …, task(n−1), starting them in order, on at most workers goroutines.
func Tasks(n, workers int, task func(i int)) {
	var next atomic.Int64
	var group sync.WaitGroup
	for range max(1, min(n, workers)) {
		group.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				task(i)
			}
		})
	}
	group.Wait()
}
