package graph

// InPlaceOf calls build, and has messages about the expressions that it makes name the place where e
// was written. It serves passes that rewrite a graph.
func InPlaceOf(e *Expr, build func() []*Expr) []*Expr {
	if bad := failed(e); bad != nil {
		return build()
	}
	return marked(build, func(made *Expr) {
		id := made.id
		made.origin = e.origin
		made.id = id
	})
}
