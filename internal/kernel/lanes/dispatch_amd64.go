//go:build !purego

package lanes

import "golang.org/x/sys/cpu"

// available lists the implementations that this processor runs, fastest first.
func available() []loops {
	var all []loops
	avx2 := cpu.X86.HasAVX2 && cpu.X86.HasFMA
	if avx2 && cpu.X86.HasAVX512F {
		all = append(all, loops{
			productsAVX512, dotsAVX512, accumulateAVX512,
			[...]func(*Step, *Graph){forwardPair, forwardQuad, forwardAVX512},
			[...]func(*Step, *Graph, []float64){backwardPair, backwardQuad, backwardAVX512},
		})
	}
	if avx2 {
		all = append(all, loops{
			productsAVX2, dotsAVX2, accumulateAVX2,
			[...]func(*Step, *Graph){forwardPair, forwardQuad, forwardAVX2},
			[...]func(*Step, *Graph, []float64){backwardPair, backwardQuad, backwardAVX2},
		})
	}
	return append(all, portable)
}
