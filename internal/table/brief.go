package table

import (
	"fmt"
	"strings"
)

// BriefItems is the most items of a list that are written out for a person.
const BriefItems = 12

// Brief formats a vector for a person, to ten digits. It cuts a long one short.
func Brief(values []float64) string {
	cells := make([]string, min(len(values), BriefItems))
	for i := range cells {
		cells[i] = fmt.Sprintf("%.10g", values[i])
	}
	if len(values) > BriefItems {
		cells = append(cells, fmt.Sprintf("… (%d in all; --json gives them)", len(values)))
	}
	return strings.Join(cells, ", ")
}
