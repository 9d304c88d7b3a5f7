package limit

import (
	"fmt"
	"math"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

const (
	threadStack  = 8 << 20 // what the C library maps for a thread, by default
	spareThreads = 2       // for system calls, beside one for each core
)

// Rlimit returns the lower of "ulimit -v" and "ulimit -d" in bytes, or +Inf if neither binds.
func Rlimit() float64 { return min(rlimit(unix.RLIMIT_AS), rlimit(unix.RLIMIT_DATA)) }

// roomUnderRlimits returns the bytes to which the heap can grow under "ulimit -v" and "ulimit -d".
// What they count beside the heap is measured, since it is large and varies: the runtime reserves
// over 1 GiB of addresses, and Starlark 4 GiB where it can.
func roomUnderRlimits() float64 {
	var addresses, data, ignored float64        // in pages
	statm, _ := os.ReadFile("/proc/self/statm") // without it, both count as zero
	_, _ = fmt.Sscan(string(statm), &addresses, &ignored, &ignored, &ignored, &ignored, &data)
	page := float64(os.Getpagesize())
	unused := min(rlimit(unix.RLIMIT_AS)-addresses*page, rlimit(unix.RLIMIT_DATA)-data*page)
	stacks := threadStack * float64(runtime.GOMAXPROCS(0)+spareThreads)
	return unused + metric(mappedBytes) - stacks
}

func rlimit(resource int) float64 {
	var r unix.Rlimit
	if unix.Getrlimit(resource, &r) != nil || r.Cur == unix.RLIM_INFINITY {
		return math.Inf(1)
	}
	return float64(r.Cur)
}
