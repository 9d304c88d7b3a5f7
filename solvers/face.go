package solvers

import "gonum.org/v1/gonum/floats"

// A face is the smooth piece of a set onto which a point z projects: the active set of the projection.
// With Π the orthogonal projector onto its tangent space, the derivative of the projection at z is
// Π/(1 + curvature), where each active constraint gives the curvature for its own variables.
type face struct {
	fixed  []int // variables held at a bound
	active []activeConstraint
	normal []float64 // the unit normals of the active constraints, each in its own range and zero where fixed
}

// An activeConstraint is one equation that ties the variables from:to, such as ‖x‖ = r or Σx = 1.
type activeConstraint struct {
	from, to  int
	curvature float64 // that of the surface times its distance from z, which leaves it without units
}

// locate sets f to the face of s that holds p, the projection of z.
func (f *face) locate(s shape, z, p []float64) {
	if f.normal == nil {
		f.normal = make([]float64, len(z))
	}
	for _, c := range f.active {
		clear(f.normal[c.from:c.to])
	}
	f.fixed, f.active = f.fixed[:0], f.active[:0]
	eachFactor(s, 0, len(z), func(s factor, from, to int) { s.addFace(f, from, z[from:to], p[from:to]) })
}

// whole reports whether the face is the set's interior.
func (f *face) whole() bool { return len(f.fixed)+len(f.active) == 0 }

// restrict replaces v with Πv.
func (f *face) restrict(v []float64) {
	for _, i := range f.fixed {
		v[i] = 0
	}
	for _, c := range f.active {
		removeAlong(v[c.from:c.to], f.normal[c.from:c.to])
	}
}

// addCurvature adds scale·curvature·v to dst, for the variables of each active constraint.
func (f *face) addCurvature(dst []float64, scale float64, v []float64) {
	for _, c := range f.active {
		floats.AddScaled(dst[c.from:c.to], scale*c.curvature, v[c.from:c.to])
	}
}

// differentiate multiplies v by the derivative of the projection.
func (f *face) differentiate(v []float64) {
	f.restrict(v)
	for _, c := range f.active {
		floats.Scale(1/(1+c.curvature), v[c.from:c.to])
	}
}

// free returns the variables that are not fixed, in order.
func (f *face) free() (indices []int) {
	fixed := f.fixed
	for i := range f.normal {
		if len(fixed) > 0 && fixed[0] == i {
			fixed = fixed[1:]
		} else {
			indices = append(indices, i)
		}
	}
	return indices
}
