package fuse

import (
	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/nest"
)

// Plain returns the unfused kernel of a form, for any shapes. It serves to trace a NaN to its source, and
// is the reference against which plans are tested.
func Plain[S ~[]int](f Form, result S, args []S) Kernel {
	var run func(dst []float64, args [][]float64)
	switch f.Kind {
	case Map:
		run = plainMap(f.Code, result, args)
	case Reduce:
		run = plainReduce(f.Code, result, args[0])
	case Transpose:
		run = plainTranspose(f.Perm, args[0])
	case Take:
		run = plainTake(f, args[0])
	case Scatter:
		run = plainScatter(f, result)
	case Concat:
		run = plainConcat(Size(result[:f.Axis]))
	case MatMul:
		run = plainMatMul(f, result, args)
	default:
		run = func(dst []float64, args [][]float64) { copy(dst, args[0]) }
	}
	return func(dst []float64, args [][]float64) error {
		if len(dst) > 0 {
			run(dst, args)
		}
		return nil
	}
}

// runs cuts a shape into equal runs of elements over which a tensor that broadcasts to it is
// either contiguous or constant.
type runs struct {
	length  int
	outer   []int
	strides [][]int // for each tensor, along outer
	widths  []int   // for each tensor, length or 1
}

func newRuns[S ~[]int](shape S, tensors []S) runs {
	r := runs{length: 1}
	aligned := make([][]int, len(tensors))
	for t, s := range tensors {
		aligned[t] = withRank(s, len(shape))
		r.widths = append(r.widths, 1)
	}
	extends := func(axis int) bool {
		for t, s := range aligned {
			if r.length > 1 && shape[axis] > 1 && (s[axis] == 1) != (r.widths[t] == 1) {
				return false
			}
		}
		return true
	}
	axis := len(shape)
	for ; axis > 0 && extends(axis-1); axis-- {
		r.length *= shape[axis-1]
		for t, s := range aligned {
			r.widths[t] *= s[axis-1]
		}
	}
	r.outer = shape[:axis]
	for _, s := range aligned {
		r.strides = append(r.strides, strides(s))
	}
	return r
}

// of returns the part of tensor t that meets a run.
func (r *runs) of(t int, data []float64, run int) []float64 {
	at := offset(r.outer, r.strides[t], run)
	return data[at : at+r.widths[t]]
}

// strides returns row-major strides, with 0 on axes of length 1.
func strides(shape []int) []int {
	out := make([]int, len(shape))
	for i, d := range shape {
		if d != 1 {
			out[i] = Size(shape[i+1:])
		}
	}
	return out
}

// offset returns where element k of a row-major shape lies under other strides.
func offset(shape, strides []int, k int) (at int) {
	for i := len(shape) - 1; i >= 0; i-- {
		at += k % shape[i] * strides[i]
		k /= shape[i]
	}
	return at
}

func plainMap[S ~[]int](code kernel.Code, result S, shapes []S) func([]float64, [][]float64) {
	r := newRuns(result, shapes)
	return func(dst []float64, args [][]float64) {
		for run := range len(dst) / r.length {
			var in [3][]float64
			for t, a := range args {
				in[t] = r.of(t, a, run)
			}
			kernel.Map(code, dst[run*r.length:][:r.length], in[0], in[1], in[2])
		}
	}
}

func plainReduce[S ~[]int](code kernel.Code, result, shape S) func([]float64, [][]float64) {
	r := newRuns(shape, []S{result})
	return func(dst []float64, args [][]float64) {
		for i := range dst {
			dst[i] = nest.Identity(code)
		}
		for run := 0; run*r.length < len(args[0]); run++ {
			in, out := args[0][run*r.length:][:r.length], r.of(0, dst, run)
			if len(out) == 1 {
				out[0] = fold(code, out[0], in)
			} else {
				kernel.Map(code, out, out, in, nil)
			}
		}
	}
}

// fold reduces values into total by Add or Max.
func fold(code kernel.Code, total float64, values []float64) float64 {
	if code == kernel.Add {
		return total + kernel.Sum(values)
	}
	for _, v := range values {
		total = max(total, v)
	}
	return total
}

func plainTranspose(perm, shape []int) func([]float64, [][]float64) {
	from, dims, steps := strides(shape), []int{1}, []int{0}
	for _, axis := range perm {
		dims, steps = append(dims, shape[axis]), append(steps, from[axis])
	}
	last := len(dims) - 1
	return func(dst []float64, args [][]float64) {
		for run := range len(dst) / dims[last] {
			loadStrided(dst[run*dims[last]:][:dims[last]], args[0][offset(dims[:last], steps, run):], steps[last])
		}
	}
}

func plainTake(f Form, shape []int) func([]float64, [][]float64) {
	outer, inner := Around(shape, f.Axis)
	whole, part := shape[f.Axis]*inner, f.Index.count*inner
	return func(dst []float64, args [][]float64) {
		if f.Index.list != nil {
			GatherRows(dst, args[0], f.Index.list.at, outer, inner)
			return
		}
		for o := range outer {
			copy(dst[o*part:][:part], args[0][o*whole+f.Index.first*inner:])
		}
	}
}

func plainScatter(f Form, result []int) func([]float64, [][]float64) {
	outer, inner := Around(result, f.Axis)
	whole, part := result[f.Axis]*inner, f.Index.count*inner
	return func(dst []float64, args [][]float64) {
		if f.Index.list != nil {
			ScatterRows(dst, args[0], f.Index.list.at, outer, inner)
			return
		}
		clear(dst)
		for o := range outer {
			copy(dst[o*whole+f.Index.first*inner:], args[0][o*part:][:part])
		}
	}
}

func plainConcat(outer int) func([]float64, [][]float64) {
	return func(dst []float64, args [][]float64) {
		for o := range outer {
			for _, a := range args {
				width := len(a) / outer
				dst = dst[copy(dst, a[o*width:][:width]):]
			}
		}
	}
}

func plainMatMul[S ~[]int](f Form, result S, shapes []S) func([]float64, [][]float64) {
	rank := len(result)
	batch, rows, cols := result[:rank-2], result[rank-2], result[rank-1]
	factor := func(i int, data []float64, k int) kernel.Matrix {
		shape := withRank(shapes[i], rank)
		m := kernel.RowMajor(data[offset(batch, strides(shape), k):], shape[rank-2], shape[rank-1])
		if f.Transposed[i] {
			return m.T()
		}
		return m
	}
	return func(dst []float64, args [][]float64) {
		for k := range Size(batch) {
			multiply(kernel.RowMajor(dst[k*rows*cols:], rows, cols), factor(0, args[0], k), factor(1, args[1], k), false, f.SkipsZeros)
		}
	}
}
