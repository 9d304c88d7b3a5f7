package script

import (
	"slices"

	"go.starlark.net/resolve"
	"go.starlark.net/syntax"
)

// IsEntryPoint reports whether name is one of [Script.EntryPoints].
func (s *Script) IsEntryPoint(name string) bool { return slices.Contains(s.EntryPoints(), name) }

// EntryPoints returns, sorted, the top-level functions that the script does not use itself.
// Such a function is there for Gradus to call, whereas any other may be just a helper.
func (s *Script) EntryPoints() (names []string) {
	file, err := parse(s.source.File, s.source.Text)
	if err != nil {
		return nil // The script has run, so it parses.
	}
	// Resolving tells a use of a top-level name from a parameter, local or attribute of the same spelling.
	anyName := func(string) bool { return true }
	_ = resolve.File(file, anyName, anyName) // any fault was reported when the script ran
	definitions := boundNames(file.Stmts)
	used := map[string]bool{}
	var visit func(syntax.Node) bool
	visit = func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.WhileStmt: // which Walk does not know
			syntax.Walk(n.Cond, visit)
			for _, statement := range n.Body {
				syntax.Walk(statement, visit)
			}
			return false
		case *syntax.Ident:
			if binding, ok := n.Binding.(*resolve.Binding); ok && binding.Scope == resolve.Global && !slices.Contains(definitions, n) {
				used[n.Name] = true
			}
		}
		return true
	}
	syntax.Walk(file, visit)
	for _, name := range s.globals.Keys() {
		if s.Defines(name) && !used[name] {
			names = append(names, name)
		}
	}
	return names
}
