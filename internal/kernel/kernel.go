// Package kernel holds the inner loops of Gradus: elementwise functions, row
// reductions, matrix products and a pool of workers.
//
// Each loop has a portable form. On amd64 an AVX-512 or AVX2 form takes its
// place when the processor allows, unless the build has the tag purego.
// Mismatched lengths are a fault of the calling code and panic.
package kernel

//go:generate go run -tags purego ./gen -out vector_amd64.s -stubs vector_amd64.go -pkg kernel

// instructionSet names a form of the loops.
type instructionSet uint8

const (
	portable instructionSet = iota
	avx2
	avx512
)

// active is the form in use. Only tests change it.
var active = detect()

// The ranges of the vector forms. Package math computes the elements outside them.
const (
	MaxAngle = 0x1p40 // of Sin and Cos: three parts of π/2 leave no error that shows below this
	MaxPower = 0x1p50 // of the exponent of Pow: a larger one cannot be tested for being whole
)
