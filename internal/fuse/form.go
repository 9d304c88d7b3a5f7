package fuse

import "github.com/gradus-go/gradus/internal/kernel"

// Kind is a family of operations that the planner understands.
type Kind uint8

// The kinds. Each takes its result's shape from the caller.
const (
	Map       Kind = iota + 1 // Code on each element, with broadcasting; Add may have more terms, of one shape
	Reduce                    // Add or Max over the axes where the result has length 1
	Reshape                   // the same elements
	Transpose                 // result axis i is argument axis Perm[i]
	Take                      // result[k] = arg[Index[k]] along Axis
	Scatter                   // result[Index[k]] += arg[k] along Axis
	Concat                    // the arguments, joined along Axis
	MatMul                    // the matrix products over the last two axes; the axes before them broadcast
)

// Form describes an operation to the planner.
type Form struct {
	Kind  Kind
	Code  kernel.Code
	Axis  int
	Perm  []int
	Index Index

	// Of the two factors of MatMul: which are transposed, and whose zeros give 0 even against NaN.
	Transposed, SkipsZeros [2]bool
}

// Former is implemented by ops that a Form describes.
type Former interface{ Form() Form }

// Kernel writes all of dst from args.
type Kernel = func(dst []float64, args [][]float64) error

// Sharer is implemented by ops that pass work from a forward kernel to a backward one. It is given
// the state that each argument's kernel returned, which is nil where there is none.
type Sharer interface {
	SharedKernel(states []any) (k Kernel, state any)
}

// Concurrent marks long, single-threaded ops. Independent ones run side by side.
type Concurrent interface{ Concurrent() }

// Index is a list of positions along an axis.
type Index struct {
	first, count int
	list         *list // nil for first, first+1, …
}

// A list is shared by a Take and its adjoint, and is told from others by its address.
type list struct{ at []int32 }

// Range returns the positions first, …, first+count−1.
func Range(first, count int) Index { return Index{first: first, count: count} }

// List returns a copy of the positions.
func List(positions []int) Index {
	at, consecutive := make([]int32, len(positions)), len(positions) > 0
	for k, p := range positions {
		at[k] = int32(p)
		consecutive = consecutive && p == positions[0]+k
	}
	if consecutive {
		return Range(positions[0], len(positions))
	}
	return Index{count: len(at), list: &list{at: at}}
}

// Len returns the number of positions.
func (x Index) Len() int { return x.count }

// First returns where consecutive positions begin, and whether they are consecutive.
func (x Index) First() (int, bool) { return x.first, x.list == nil }

// Size returns the number of elements of a shape.
func Size(shape []int) int {
	n := 1
	for _, d := range shape {
		n *= d
	}
	return n
}

// Broadcast returns the shape that NumPy's rule gives, and whether there is one.
func Broadcast[S ~[]int](shapes ...S) (S, bool) {
	rank := 0
	for _, s := range shapes {
		rank = max(rank, len(s))
	}
	out := withRank(nil, rank)
	for _, s := range shapes {
		for i, d := range withRank(s, rank) {
			if out[i] == 1 {
				out[i] = d
			} else if d != 1 && d != out[i] {
				return nil, false
			}
		}
	}
	return out, true
}

// withRank returns a copy of shape with leading ones up to the rank.
func withRank(shape []int, rank int) []int {
	out := make([]int, rank-len(shape), rank)
	for i := range out {
		out[i] = 1
	}
	return append(out, shape...)
}

// Around returns the sizes before and after an axis.
func Around(shape []int, axis int) (outer, inner int) {
	return Size(shape[:axis]), Size(shape[axis+1:])
}
