// Package limit holds the memory budget that Gradus checks before it allocates.
package limit

import (
	"fmt"
	"math"
	"runtime/debug"
)

// defaultMemory leaves room for the runtime under a 2 GB cap.
const defaultMemory = 1 << 30

// Memory returns the bytes that one job may ask for: GOMEMLIMIT where that is set, and otherwise
// 1 GiB, or less under a cap on the address space.
func Memory() float64 {
	if set := debug.SetMemoryLimit(-1); set != math.MaxInt64 {
		return float64(set)
	}
	return within(addressSpace())
}

// within returns the budget under a cap on the address space. The runtime and its threads reserve
// much of that without using it, and a job's estimates leave out garbage.
func within(addresses float64) float64 {
	const reserved, least = 3 << 29, 64 << 20
	return max(least, min(defaultMemory, (addresses-reserved)/3))
}

// CheckMemory returns an error if what, which needs the given bytes, is past the budget.
// The size is a float so that callers' products cannot overflow.
func CheckMemory(what string, bytes float64) error {
	if budget := Memory(); bytes > budget {
		return fmt.Errorf("%s needs about %.3g GiB, past the memory limit of %.3g GiB (GOMEMLIMIT changes it)",
			what, bytes/(1<<30), budget/(1<<30))
	}
	return nil
}
