//go:build !linux

package limit

import "math"

// Rlimit returns the lower of "ulimit -v" and "ulimit -d" in bytes, or +Inf if neither binds.
func Rlimit() float64 { return math.Inf(1) }

func roomUnderRlimits() float64 { return math.Inf(1) }
