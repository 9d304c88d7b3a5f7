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
	{"player_constraints", []string{"player_inequalities"}},
	{"player_equalities", []string{"player_equality"}},
}

// playerEntryPoints are the entry points that only a game has.
var playerEntryPoints = []string{"player_constraints", "player_equalities", "player_weight"}

// refuseIgnored returns an error for a function that nothing calls and that seems meant as an
// entry point. Solving without it would answer another problem than the script states.
func (r scriptReader) refuseIgnored() error {
	has := r.file.Has
	for _, name := range r.file.EntryPoints() {
		if name == "constraints" || name == "equalities" {
			continue
		}
		if slices.Contains(playerEntryPoints, name) {
			if has("objective") && name != "player_weight" {
				return r.file.Errorf(name, "%s would be ignored, since only a game has players: write %s(x)", name, strings.TrimPrefix(name, "player_"))
			}
			continue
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
