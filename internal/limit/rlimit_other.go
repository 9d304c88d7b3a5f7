//go:build !linux

package limit

import "math"

func roomUnderRlimits() float64 { return math.Inf(1) }
