//go:build !linux

package limit

import "math"

func addressSpace() float64 { return math.Inf(1) }
