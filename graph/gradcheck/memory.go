package gradcheck

import (
	"fmt"

	"github.com/gradus-go/gradus/internal/limit"
)

// These are the bytes that a check holds at its peak for each item, rounded up.
const (
	bytesPerFloat = 8

	// bytesPerVariable covers the copies of x, and the indices and weights of random directions.
	bytesPerVariable = 8 * bytesPerFloat

	// bytesPerTrial covers a trial and its place in the judge's map.
	bytesPerTrial = 256

	// bytesPerEntry is the size of an Entry in the report.
	bytesPerEntry = 64

	// bytesPerDiagnosis covers the four copies of an Entry that a diagnosis may make, and their growth.
	bytesPerDiagnosis = 6 * bytesPerEntry

	// bytesPerMean covers what CheckBias adds: the moments, the weights of the sums, and the entry
	// from the first round.
	bytesPerMean = 192
)

// reserve returns an error if n items of the given size would not fit in the memory budget.
func reserve(n int, bytesEach float64) error {
	return limit.CheckMemory(fmt.Sprintf("checking %d entries", n), float64(n)*bytesEach)
}
