package gradcheck

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
)

// An Explanation says which faulty steps of a derivation reproduce a claim.
type Explanation struct {
	// Candidates holds all that the evidence cannot tell apart, the likeliest first.
	// Each is one mistake, or two that are made together.
	Candidates [][]Mistake
	// Factor is a constant by which the claim is off as well, or 1.
	Factor float64
	// Missing is what the first candidate takes from the gradient: claim = Factor·(gradient − Missing).
	Missing []float64
	// Points is the number of points at which the claim was reproduced.
	Points int
}

// A Mistake is one faulty step.
type Mistake struct {
	Kind     Kind
	File     string
	Line     int    // 0 if the step has no source file
	Equation string // its number in the problem's paper, if there is one
	Text     string // a sentence that begins with the place
}

// Describe returns the sentences of a candidate, joined.
func Describe(candidate []Mistake) string {
	texts := make([]string, len(candidate))
	for i, m := range candidate {
		texts[i] = m.Text
	}
	return strings.Join(texts, "; and ")
}

// DescribeFactor words a factor that is known to a relative error, as the end of a sentence about the claim.
// It reports whether that is one of the factors that a diagnosis recognises in a vector of n entries.
func (s *Settings) DescribeFactor(factor, relativeError float64, n int) (text string, recognised bool) {
	p := newProportion(1)
	p.add(factor, relativeError*math.Abs(factor), 1, 0)
	return describeFactor(p, namedFactors(s.withDefaults(claimTolerance).Constants, n))
}

// write gives the largest entries of the missing part, and the candidates that the diagnosis has not named.
func (e *Explanation) write(b *strings.Builder, l layout, diagnosis string) {
	if e == nil || len(e.Candidates) == 0 {
		return
	}
	const shown = 5
	var largest []int
	for i, v := range e.Missing {
		if v != 0 {
			largest = append(largest, i)
		}
	}
	slices.SortStableFunc(largest, func(i, j int) int { return cmp.Compare(math.Abs(e.Missing[j]), math.Abs(e.Missing[i])) })
	w := tabwriter.NewWriter(b, 0, 0, 2, ' ', 0)
	fmt.Fprint(w, "\n\nentry\tmissing part")
	for _, i := range largest[:min(shown, len(largest))] {
		fmt.Fprintf(w, "\n%s\t%+.8g", l.name(i), e.Missing[i])
	}
	_ = w.Flush() // a strings.Builder takes every write
	if len(largest) > shown {
		fmt.Fprintf(b, "\nand %d more", len(largest)-shown)
	}
	if first := Describe(e.Candidates[0]); !strings.Contains(diagnosis, first) {
		b.WriteString("\n\nThe faulty step: " + first)
	}
	if len(e.Candidates) > 1 {
		b.WriteString("\n\nThese give the same claim, so the evidence cannot rule them out:")
		for _, other := range e.Candidates[1:] {
			b.WriteString("\n- " + Describe(other))
		}
	}
}
