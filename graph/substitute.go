package graph

import "slices"

// Substitute returns exprs with each from[i] replaced by to[i], which must have its shape. Constants
// cannot be replaced, since ops build their values in.
func Substitute(exprs, from, to []*Expr) []*Expr {
	if bad := failed(slices.Concat(exprs, from, to)...); bad != nil {
		return repeat(bad, len(exprs))
	}
	if len(from) != len(to) {
		return repeat(Errorf("Substitute: %d replacements for %d expressions", len(to), len(from)), len(exprs))
	}
	replaced := map[*Expr]*Expr{}
	for i, e := range from {
		if !e.varies {
			return repeat(Errorf("Substitute: %v is a constant: make it a variable to replace it", e), len(exprs))
		}
		if !slices.Equal(e.shape, to[i].shape) {
			return repeat(Errorf("Substitute: %v cannot stand for %v", to[i], e), len(exprs))
		}
		replaced[e] = to[i]
	}
	order, err := sorted(exprs, func(e *Expr) bool { return replaced[e] != nil })
	if err != nil {
		return repeat(Errorf("Substitute: %w", err), len(exprs))
	}
	lookup := func(exprs []*Expr) []*Expr {
		out := make([]*Expr, len(exprs))
		for i, e := range exprs {
			out[i] = replaced[e]
		}
		return out
	}
	for _, e := range order {
		if replaced[e] != nil {
			continue
		}
		replaced[e] = e
		if args := lookup(e.args); !slices.Equal(args, e.args) {
			twin := *e
			twin.id, twin.args = lastID.Add(1), args
			twin.varies = slices.ContainsFunc(args, func(a *Expr) bool { return a.varies })
			replaced[e] = &twin
		}
	}
	return lookup(exprs)
}

func repeat(e *Expr, n int) []*Expr { return slices.Repeat([]*Expr{e}, n) }
