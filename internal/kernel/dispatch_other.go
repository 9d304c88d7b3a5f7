//go:build !amd64 || purego

package kernel

func detect() instructionSet { return portable }

// Lanes returns how many numbers the vector instructions in use take at once, or 1 if there are none.
func Lanes() int { return 1 }

func apply(code Code, dst, a, b, c []float64) { mapGo(code, dst, a, b, c) }

func sum(a []float64) float64 { return sumGo(a) }

func dot(a, b []float64) float64 { return dotGo(a, b) }

func axpy(dst []float64, alpha float64, a []float64) { axpyGo(dst, alpha, a) }

func mulSum(dst, a, b []float64) float64 { return mulSumGo(dst, a, b) }

func mulAdd(dst []float64, alpha float64, a, b []float64) { mulAddGo(dst, alpha, a, b) }

func maxAbs(a []float64) float64 { return maxAbsGo(a) }

func panelWidth(cols int) int { return min(cols, portableWidth) }

func multiply(dst, a, b *Matrix, accumulate bool) { multiplyGo(dst, a, b, accumulate) }

func pack(dst []float64, dstRow int, b *Matrix) { packGo(dst, dstRow, b, 0, 0) }

func moveRows(dst, src *Rows, width int, add bool) { moveRowsGo(dst, src, width, add) }
