package limit

import (
	"math"
	"sync"
	"syscall"
)

// addressSpace returns the bytes that "ulimit -v" allows.
var addressSpace = sync.OnceValue(func() float64 {
	var r syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_AS, &r) != nil {
		return math.Inf(1)
	}
	return float64(r.Cur)
})
