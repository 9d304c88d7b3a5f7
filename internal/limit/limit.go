// Package limit keeps the account of memory on which Gradus draws before it allocates.
//
// [Memory] is the budget of the whole process. [CheckMemory] grants a part of it, if that fits beside
// what is in use and what was granted before. [RunAll] shares it among tasks that run at once.
package limit

import (
	"math"
	"runtime/debug"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// share is the part of a hard limit that goes to the budget. The rest is for garbage, for holes in
// the heap, and for what the estimates leave out.
const share = 0.75

// leastBudget lets small jobs try to run under an rlimit that seems to leave no room at all.
const leastBudget = 32 << 20

// Memory returns the budget in bytes: GOMEMLIMIT where that is set, and otherwise a share of the
// machine's memory or of its cgroup's limit. Either is cut to what "ulimit -v" and "ulimit -d" allow.
// It does not depend on what is in use, so it may size a cache.
func Memory() float64 {
	if set := debug.SetMemoryLimit(-1); set != math.MaxInt64 {
		return min(float64(set), rlimitBudget())
	}
	return min(math.Floor(share*Physical()), rlimitBudget())
}

// Beside returns the budget of a child process, while its siblings hold the given bytes. They all
// share the machine, but an rlimit binds each separately.
func Beside(held float64) float64 {
	free := share*Physical() - held
	if held == 0 || free > Memory() {
		return Memory()
	}
	return max(leastBudget, math.Floor(free))
}

// Physical returns the bytes of the machine's memory, or the limit of the process's cgroup if lower.
func Physical() float64 { return physical() }

var physical = sync.OnceValue(func() float64 { return lowest(memlimit.FromSystem, memlimit.FromCgroup) })

// lowest returns the lowest of the limits that can be read.
func lowest(providers ...memlimit.Provider) float64 {
	bytes := float64(1 << 48) // all that the runtime can address
	for _, read := range providers {
		if limit, err := read(); err == nil {
			bytes = min(bytes, float64(limit))
		}
	}
	return bytes
}

var rlimitBudget = sync.OnceValue(func() float64 {
	return max(leastBudget, math.Floor(share*roomUnderRlimits()))
})

// Enforce makes the garbage collector keep the process within the budget. It is for a main package
// to call, since it changes the runtime.
func Enforce() { debug.SetMemoryLimit(int64(Memory())) }
