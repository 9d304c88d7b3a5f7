package fuse

import "github.com/gradus-go/gradus/internal/kernel"

// GatherRows sets dst[o, k, :] to src[o, rows[k], :], where the first and last axes have the lengths
// outer and inner.
func GatherRows(dst, src []float64, rows []int32, outer, inner int) {
	for o := range outer {
		from, to := src[o*(len(src)/outer):], dst[o*len(rows)*inner:][:len(rows)*inner]
		if inner == 1 {
			for k, at := range rows {
				to[k] = from[at]
			}
			continue
		}
		for k, at := range rows {
			copy(to[k*inner:][:inner], from[int(at)*inner:])
		}
	}
}

// ScatterRows is the adjoint of GatherRows.
func ScatterRows(dst, src []float64, rows []int32, outer, inner int) {
	clear(dst)
	for o := range outer {
		from, to := src[o*len(rows)*inner:], dst[o*(len(dst)/outer):]
		if inner == 1 {
			for k, at := range rows {
				to[at] += from[k]
			}
			continue
		}
		for k, at := range rows {
			kernel.Axpy(to[int(at)*inner:][:inner], 1, from[k*inner:][:inner])
		}
	}
}

func loadStrided(dst, src []float64, stride int) {
	for r := range dst {
		dst[r] = src[r*stride]
	}
}
