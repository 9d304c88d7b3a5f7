package solvers

import "gonum.org/v1/gonum/floats"

// A face is the smooth piece of a set onto which a point z projects.
// With Π the orthogonal projector onto its tangent space, the derivative
// of the projection at z is Π/(1 + bend), wall by wall.
type face struct {
	fixed  []int // variables held at a bound
	walls  []wall
	normal []float64 // the walls' unit normals, each in its own range and zero where fixed
}

// A wall is one equation that ties the variables from:to.
type wall struct {
	from, to int
	bend     float64 // its curvature times its distance from z
}

// locate sets f to the face of s that holds p, the projection of z.
func (f *face) locate(s shape, z, p []float64) {
	if f.normal == nil {
		f.normal = make([]float64, len(z))
	}
	for _, w := range f.walls {
		clear(f.normal[w.from:w.to])
	}
	f.fixed, f.walls = f.fixed[:0], f.walls[:0]
	eachFactor(s, 0, len(z), func(s factor, from, to int) { s.addFace(f, from, z[from:to], p[from:to]) })
}

// whole reports whether the face is the set's interior.
func (f *face) whole() bool { return len(f.fixed)+len(f.walls) == 0 }

// restrict replaces v with Πv.
func (f *face) restrict(v []float64) {
	for _, i := range f.fixed {
		v[i] = 0
	}
	for _, w := range f.walls {
		removeAlong(v[w.from:w.to], f.normal[w.from:w.to])
	}
}

// addBend adds scale·bend·v to dst, wall by wall.
func (f *face) addBend(dst []float64, scale float64, v []float64) {
	for _, w := range f.walls {
		floats.AddScaled(dst[w.from:w.to], scale*w.bend, v[w.from:w.to])
	}
}

// differentiate multiplies v by the derivative of the projection.
func (f *face) differentiate(v []float64) {
	f.restrict(v)
	for _, w := range f.walls {
		floats.Scale(1/(1+w.bend), v[w.from:w.to])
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
