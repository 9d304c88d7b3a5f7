package graph

import "slices"

// Grad returns the gradient of y, which has one element, with respect to each variable. The
// gradient for a variable that y does not use is zero.
func Grad(y *Expr, wrt ...*Expr) []*Expr {
	if bad := failed(y); bad != nil {
		return repeat(bad, len(wrt))
	}
	if y.Size() != 1 {
		return repeat(Errorf("Grad: the result has shape %v, not one element: sum it, or use VJP", y.shape), len(wrt))
	}
	one := Scalar(1)
	one.shape = y.shape
	return VJP([]*Expr{y}, []*Expr{one}, wrt)
}

// VJP returns Σₖ cotangents[k]ᵀ·∂ys[k]/∂x for each variable x of wrt, by reverse mode.
func VJP(ys, cotangents, wrt []*Expr) []*Expr {
	bad := failed(slices.Concat(ys, cotangents, wrt)...)
	if bad == nil {
		bad = checkVJP(ys, cotangents, wrt)
	}
	if bad != nil {
		return repeat(bad, len(wrt))
	}
	order, err := sorted(ys, func(e *Expr) bool { return !e.varies })
	if len(order) > MaxNodes {
		err = ErrTooLarge
	}
	if err != nil {
		return repeat(Errorf("%w", err), len(wrt))
	}
	found, err := backpropagate(order, ys, cotangents, wrt)
	if err != nil {
		return repeat(Errorf("VJP: %w", err), len(wrt))
	}
	out := make([]*Expr, len(wrt))
	for i, x := range wrt {
		out[i] = sum(found[x], x.shape)
	}
	return out
}

func checkVJP(ys, cotangents, wrt []*Expr) *Expr {
	if len(ys) != len(cotangents) {
		return Errorf("VJP: %d cotangents for %d results", len(cotangents), len(ys))
	}
	for k, y := range ys {
		if !slices.Equal(y.shape, cotangents[k].shape) {
			return Errorf("VJP: a cotangent of shape %v for a result of shape %v", cotangents[k].shape, y.shape)
		}
	}
	for _, x := range wrt {
		if !x.isVar() {
			return Errorf("cannot differentiate with respect to %v, which is not a variable", x)
		}
	}
	return nil
}

// JVP returns (∂y/∂x)·v. It is the derivative of a VJP with respect to its cotangent, so every op
// between x and y needs a second derivative.
func JVP(y, x, v *Expr) *Expr {
	if bad := checkDirection("JVP", y, x, v); bad != nil {
		return bad
	}
	u := []*Expr{Var("cotangent", y.shape...)}
	tangent := VJP(VJP([]*Expr{y}, u, []*Expr{x}), []*Expr{v}, u)
	return Substitute(tangent, u, []*Expr{Zeros(y.shape...)})[0]
}

// HVP returns the product of v with the Hessian of y, which has one element.
func HVP(y, x, v *Expr) *Expr {
	if bad := checkDirection("HVP", y, x, v); bad != nil {
		return bad
	}
	return VJP(Grad(y, x), []*Expr{v}, []*Expr{x})[0]
}

func checkDirection(op string, y, x, v *Expr) *Expr {
	bad := failed(y, x, v)
	if bad == nil && !slices.Equal(x.shape, v.shape) {
		return Errorf("%s: a direction of shape %v for variable %v", op, v.shape, x)
	}
	return bad
}

// pullBack returns the cotangents of e's wanted arguments. A derivative that is missing above e does
// no harm to an argument whose own is zero, so the op is asked even then.
func (e *Expr) pullBack(g *Expr, wanted []bool) []*Expr {
	return marked(func() []*Expr {
		asked := g
		if g.err != nil {
			asked = Var("cotangent", e.shape...)
		}
		var given []*Expr
		err := recovered(func() error {
			if !g.isZero() {
				given = e.op.VJP(asked, e, e.Args(), slices.Clone(wanted))
			}
			return nil
		})
		out := make([]*Expr, len(e.args))
		for i, a := range e.args {
			switch {
			case !wanted[i]:
			case g.isZero():
				out[i] = Zeros(a.shape...)
			case err != nil:
				out[i] = Errorf("%w", err)
			default:
				if out[i] = e.checkCotangent(given, i); g.err != nil && !out[i].isZero() {
					out[i] = g
				}
			}
		}
		return out
	}, func(part *Expr) { part.forward = e })
}

// checkCotangent returns what e's op gave for argument i, or what is wrong with it.
func (e *Expr) checkCotangent(given []*Expr, i int) *Expr {
	if i >= len(given) || given[i] == nil {
		return Errorf("%v has no derivative with respect to argument %d", e.op, i+1)
	}
	if bad := failed(given[i]); bad != nil {
		return bad
	}
	if !slices.Equal(given[i].shape, e.args[i].shape) {
		return Errorf("%v gave a cotangent of shape %v for argument %d of shape %v",
			e.op, given[i].shape, i+1, e.args[i].shape)
	}
	return given[i]
}
