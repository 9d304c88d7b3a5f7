package hmm

import (
	"runtime"

	"github.com/gradus-go/gradus/internal/kernel"
)

// resize returns s with length n and arbitrary contents. It grows with room to spare,
// so that fresh sequences of a like size allocate nothing.
func resize[T any](s []T, n int) []T {
	if n > cap(s) {
		return make([]T, n, (n+n/8+7)&^7)
	}
	return s[:n]
}

// zeroed returns s with length n, all zero.
func zeroed[T any](s []T, n int) []T {
	s = resize(s, n)
	clear(s)
	return s
}

// forWorkers returns scratch with an element for each worker that kernel.Parallel may use.
func forWorkers[T any](scratch []*T) []*T {
	for len(scratch) < max(kernel.Workers(), runtime.NumCPU()) {
		scratch = append(scratch, new(T))
	}
	return scratch
}

// share returns the bounds of piece i when n things are cut into equal pieces.
func share(n, pieces, i int) (first, last int) { return n * i / pieces, n * (i + 1) / pieces }
