//go:build !(amd64 && unix) || purego

package nest

// machineCode is never made on this platform.
type machineCode struct{}

func assemble([][]*Nest, int) []machineCode { return nil }

func (machineCode) run(*Workspace, [][]float64, int, int) {}

func (machineCode) repeat(*Workspace, [][]float64, int, []Stride, Swap) {}
