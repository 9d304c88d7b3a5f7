package limit

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"sync/atomic"
)

// The runtime's metrics that the account reads.
const (
	heapBytes      = "/memory/classes/heap/objects:bytes" // live objects, and garbage not yet swept
	allocatedBytes = "/gc/heap/allocs:bytes"              // since the process began
	mappedBytes    = "/memory/classes/total:bytes"
)

func metric(name string) float64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64())
}

// auditBytes is how much may be drawn in small amounts before the heap is measured again.
// Measuring takes about a microsecond, which is little beside filling so much memory.
const auditBytes = 1 << 20

// The account holds what has been granted but is not yet on the heap. Nothing is ever paid back:
// what has been allocated is measured, and the collector knows when it is free again.
var account struct {
	unaudited atomic.Int64 // the bytes drawn since the heap was last measured
	tasks     atomic.Int64 // that RunAll has at work beside the first
	crowded   atomic.Int64 // counts the refusals of needs that the budget alone would hold

	sync.Mutex
	grants    []grant // oldest first
	allocated float64 // the metric allocatedBytes when the grants were last settled
}

// A grant is the part of a need that has yet to be allocated.
type grant struct {
	caller uintptr // the call of CheckMemory that asked for it
	bytes  float64
}

// CheckMemory draws on the account for what, which is about to allocate the given bytes. It returns
// an error unless
//
//	live heap + granted and not yet allocated + bytes ≤ Memory().
//
// A call replaces the last grant made at the same place in the code, so it is harmless to ask again,
// or to ask and then not allocate. The size is a float so that callers' products cannot overflow.
func CheckMemory(what string, bytes float64) error {
	if err := CheckSize(what, bytes); err != nil {
		return err
	}
	if !(bytes > 0) || account.unaudited.Add(int64(bytes)) < auditBytes {
		return nil
	}
	var caller [1]uintptr
	runtime.Callers(2, caller[:])

	account.Lock()
	defer account.Unlock()
	account.unaudited.Store(0)
	settle()
	account.grants = slices.DeleteFunc(account.grants, func(g grant) bool { return g.caller == caller[0] })
	used, budget := inUse(bytes), Memory()
	if used+bytes > budget {
		runtime.GC() // garbage must never be the reason for a refusal
		settle()
		used = inUse(bytes)
	}
	if used+bytes > budget {
		account.crowded.Add(1)
		account.grants = nil // the job that they were made for is ending
		return refusal(what, bytes, used, budget)
	}
	account.grants = append(account.grants, grant{caller[0], bytes})
	return nil
}

// CheckSize returns an error if what could not fit in the budget even alone. It draws nothing, and
// suits a size that is only planned, or that grows by parts which are measured as they come.
func CheckSize(what string, bytes float64) error {
	if budget := Memory(); bytes > budget {
		return refusal(what, bytes, 0, budget)
	}
	return nil
}

// settle takes what has been allocated since it last ran off the grants, the latest first.
func settle() {
	now := metric(allocatedBytes)
	spent := now - account.allocated
	account.allocated = now
	for i := len(account.grants) - 1; i >= 0 && spent > 0; i-- {
		g := &account.grants[i]
		g.bytes, spent = max(0, g.bytes-spent), spent-g.bytes
	}
}

// inUse returns the bytes that are spoken for, beside a new need. The tasks of RunAll run the same
// code, so each of the others may hold the same grants, and be about to ask for the same.
func inUse(need float64) float64 {
	granted := 0.0
	for _, g := range account.grants {
		granted += g.bytes
	}
	return metric(heapBytes) + granted + float64(account.tasks.Load())*(granted+need)
}

// ErrMemory is wrapped by every refusal.
var ErrMemory = errors.New("past the memory limit")

func refusal(what string, need, used, budget float64) error {
	beside := ""
	if used > 0 {
		beside = fmt.Sprintf(" beside the %s in use", Format(used))
	}
	return fmt.Errorf("%s needs about %s%s, %w of %s (%s)", what, Format(need), beside, ErrMemory, Format(budget), Remedy())
}

// Remedy says how to raise the budget. It spells the unit out, since the runtime does not start
// if GOMEMLIMIT is written as 4GB or 1.5GiB.
func Remedy() string {
	const syntax = "a whole number of MiB or GiB"
	if Memory() == rlimitBudget() {
		return "raise ulimit -v or -d; GOMEMLIMIT, " + syntax + " as in GOMEMLIMIT=4GiB, cannot pass what they allow"
	}
	example := max(4, math.Ceil(2*Memory()/(1<<30)))
	return fmt.Sprintf("GOMEMLIMIT changes it: give %s, as in GOMEMLIMIT=%.0fGiB", syntax, example)
}

// Format gives a number of bytes to three figures, in MiB or GiB.
func Format(bytes float64) string {
	if mib := bytes / (1 << 20); mib < 999.5 {
		return fmt.Sprintf("%.3g MiB", mib)
	}
	return fmt.Sprintf("%.3g GiB", bytes/(1<<30))
}
