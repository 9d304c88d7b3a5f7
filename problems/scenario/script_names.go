package scenario

import (
	"slices"
	"strings"
)

// lookalikes holds, for each entry point whose absence changes a result without
// any error, other names that a user may give it. Misspellings need no listing.
var lookalikes = []struct {
	entryPoint string
	names      []string
}{
	{"equalities", []string{"equality", "equality_constraints", "equality_constraint", "eq_constraints", "constraints_eq"}},
	{"constraints", []string{"constraint", "inequalities", "inequality", "inequality_constraints", "inequality_constraint", "ineq_constraints"}},
}

// unsupported holds the entry points that a script cannot have yet, each with what to write in its place.
var unsupported = []struct{ entryPoint, remedy string }{
	{"player_constraints", "constraints(x), which all players share"},
	{"player_equalities", "equalities(x), which all players share"},
}

// refuseIgnored returns an error for a function that nothing calls and that seems meant as an
// entry point. Solving without it would answer another problem than the script states.
func (r scriptReader) refuseIgnored() error {
	has := r.file.Has
	for _, name := range r.file.EntryPoints() {
		if name == "constraints" || name == "equalities" {
			continue
		}
		if name == "costs" && has("players") && !has("cost") && !has("objective") {
			return r.file.Errorf(name, "costs is not supported: write cost(i, x), the cost of player i")
		}
		for _, u := range unsupported {
			if resembles(name, u.entryPoint) || resembles(name, strings.Replace(u.entryPoint, "ies", "y", 1)) {
				return r.file.Errorf(name, "%s is not supported and would be ignored: write %s", name, u.remedy)
			}
		}
		for _, l := range lookalikes {
			// Beside the entry point itself, such a function is a leftover.
			defined := r.file.Defines(l.entryPoint)
			if !defined && (resembles(name, l.entryPoint) || slices.Contains(l.names, strings.ToLower(name))) {
				return r.file.Errorf(name, "%s would be ignored: name it %s", name, l.entryPoint)
			}
		}
	}
	return nil
}

// resembles reports whether name is entryPoint but for case and a slip or two of the keyboard.
// A longer name that holds it, such as inequalities or constraints2, is another word.
func resembles(name, entryPoint string) bool {
	const slips = 2
	name = strings.ToLower(name[:min(len(name), longestWord)])
	return name == entryPoint || !strings.Contains(name, entryPoint) && editDistance(name, entryPoint) <= slips
}
