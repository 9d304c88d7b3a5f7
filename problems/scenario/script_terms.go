package scenario

import (
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/ops"
)

// maxSummands is the most terms that are named by their place. A longer sum comes from a loop.
const maxSummands = 12

// summands names the terms of an objective written as a + b − c, by their place.
func summands(objective *graph.Expr) map[string]*graph.Expr {
	var terms []*graph.Expr
	for e := objective; e != nil; {
		switch fmt.Sprint(e.Op()) {
		case "Add":
			terms, e = append(terms, e.Args()[1]), e.Args()[0]
		case "Sub":
			terms, e = append(terms, ops.Neg(e.Args()[1])), e.Args()[0]
		default:
			terms, e = append(terms, e), nil
		}
	}
	if len(terms) < 2 || len(terms) > maxSummands {
		return nil
	}
	slices.Reverse(terms)
	named := map[string]*graph.Expr{}
	for i, term := range terms {
		named[fmt.Sprintf("summand %d of %d", i+1, len(terms))] = term
	}
	return named
}

// blameTerm diagnoses a failure again, with the objective's terms. Those that the script names are
// always tried. Others are a last resort, since an entry or a row says more than a place in a sum.
func (c *scriptCheck) blameTerm(r *gradcheck.Report, check func(*gradcheck.Settings) *gradcheck.Report) {
	terms := c.script.Terms
	if terms == nil && r.Diagnosis.Kind == gradcheck.Unexplained {
		terms = summands(c.script.Objective)
	}
	if r.Verdict != gradcheck.Fail || len(terms) == 0 {
		return
	}
	settings := *c.settings
	settings.Terms = map[string]gradcheck.Func{}
	for name, term := range terms {
		if f, err := graph.Objective(term, c.script.X); err == nil { // a term that does not compile explains nothing
			settings.Terms[name] = c.held(f)
		}
	}
	if again := check(&settings); again.Verdict == gradcheck.Fail {
		r.Diagnosis = again.Diagnosis
	}
}
