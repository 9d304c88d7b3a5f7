package limit

import (
	"context"
	"sync"
)

// RunAll runs task(0) to task(count−1), and calls done with the outcome of each, one call at a time.
// It begins no task after ctx has ended.
//
// Up to workers tasks run at once, for as long as memory allows. Once a need is refused for lack of
// room beside the others, the tasks then at work are run again, and they and the rest go one by one.
// So no outcome depends on what ran beside it.
func RunAll[T any](ctx context.Context, count, workers int, task func(i int) (T, error), done func(i int, result T, err error)) {
	var (
		mutex sync.Mutex
		next  int
		again []int
	)
	if workers = min(workers, count); workers > 1 {
		refusals := account.crowded.Load()
		roomy := func() bool { return account.crowded.Load() == refusals }
		work := func() {
			mutex.Lock()
			defer mutex.Unlock()
			for next < count && roomy() && ctx.Err() == nil {
				i := next
				next++
				mutex.Unlock()
				result, err := task(i)
				mutex.Lock()
				if roomy() {
					done(i, result, err)
				} else {
					again = append(again, i)
				}
			}
		}
		var group sync.WaitGroup
		account.tasks.Add(int64(workers - 1))
		for range workers {
			group.Go(work)
		}
		group.Wait()
		account.tasks.Add(-int64(workers - 1))
	}
	for ; next < count; next++ {
		again = append(again, next)
	}
	for _, i := range again {
		if ctx.Err() != nil {
			return
		}
		result, err := task(i)
		done(i, result, err)
	}
}
