package hmm

import "github.com/gradus-go/gradus/internal/kernel"

// Params holds the parameters of all types, or a derivative with respect to them.
type Params struct {
	Transitions []float64 // [type][step][entry]: entries are (from, to), row-major or in the order of Pattern
	Emissions   []float64 // [type][state][symbol]
	Initial     []float64 // [type][state]
}

// The places of the fields in what fields returns.
const (
	transitionsField = iota
	emissionsField
	initialField
)

func (p Params) fields() [3][]float64 { return [3][]float64{p.Transitions, p.Emissions, p.Initial} }

func (p Params) fill(v float64) {
	for _, field := range p.fields() {
		if v == 0 {
			clear(field)
			continue
		}
		for i := range field {
			field[i] = v
		}
	}
}

func (p Params) finite() bool {
	return kernel.Finite(p.Transitions) && kernel.Finite(p.Emissions) && kernel.Finite(p.Initial)
}
