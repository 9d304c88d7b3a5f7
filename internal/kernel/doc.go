// Package kernel holds the inner loops of Gradus: elementwise functions, row
// reductions, matrix products and a pool of workers.
//
// Each loop has a portable form. On amd64 an AVX-512 or AVX2 form takes its
// place when the processor allows, unless the build has the tag purego.
// Mismatched lengths are a fault of the calling code and panic.
package kernel
