//go:build !purego

package lanes

import "golang.org/x/sys/cpu"

// available lists the implementations that this processor runs, fastest first.
func available() []loops {
	var all []loops
	if cpu.X86.HasAVX512F {
		all = append(all, loops{productsAVX512, dotsAVX512, accumulateAVX512, forwardAVX512, backwardAVX512})
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		all = append(all, loops{productsAVX2, dotsAVX2, accumulateAVX2, forwardAVX2, backwardAVX2})
	}
	return append(all, portable)
}
