// Package thin chooses the iterates of a run that are kept for its figures.
package thin

import "math"

// Keeps reports whether to keep an iterate of so many variables. Every one of the first iterates is
// kept, then every second, then every fourth, and so on. The more variables, the sooner that begins.
func Keeps(iteration, variables int) bool {
	const fewest, most, numbersKept = 8, 256, 1 << 18 // in each of those spans
	dense := max(fewest, min(most, numbersKept/max(1, variables)))
	every := 1 << max(0, math.Ilogb(float64(iteration+1)/float64(dense))+1)
	return iteration%every == 0
}
