package lanes

var portable = loops{products, dots, accumulate, forward, backward}

func products(dst, sums []float64, a, b Rows, width int) {
	for k := range sums {
		out, x, y := dst[k*width:][:width], a.row(k, width), b.row(k, width)
		var even, odd float64
		for i := 1; i < width; i += 2 {
			out[i-1], out[i] = x[i-1]*y[i-1], x[i]*y[i]
			even, odd = even+out[i-1], odd+out[i]
		}
		sums[k] = even + odd
	}
}

func dots(dst []float64, a, b, c Rows, width int) {
	for k := range dst {
		x, y, z := a.row(k, width), b.row(k, width), c.row(k, width)
		var even, odd float64
		for i := 1; i < width; i += 2 {
			even, odd = even+x[i-1]*y[i-1]*z[i-1], odd+x[i]*y[i]*z[i]
		}
		dst[k] = even + odd
	}
}

func accumulate(dst Rows, scale []float64, a, b Rows, width int) {
	for k, s := range scale {
		out, x, y := dst.row(k, width), a.row(k, width), b.row(k, width)
		for i := range out {
			out[i] += s * x[i] * y[i]
		}
	}
}

func forward(s *Step, g *Graph, tape []Vec) {
	s.Sum = Vec{}
	for k, r := range s.Rows {
		s.pull(g, r)
		tape[k] = s.Dst[r]
	}
	s.clearStale()
}

func backward(s *Step, g *Graph, tape, grad []Vec) {
	s.Sum = Vec{}
	for k, r := range s.Rows {
		s.pull(g, r)
		for e := g.Start[r]; e < g.Start[r+1]; e++ {
			grad[e].addProduct(&tape[k], &s.Src[g.Index[e]])
		}
	}
	s.clearStale()
}

func (s *Step) pull(g *Graph, r int32) {
	var sum Vec
	for e := g.Start[r]; e < g.Start[r+1]; e++ {
		sum.addProduct(&g.Weights[e], &s.Src[g.Index[e]])
	}
	dst, factor := &s.Dst[r], &s.Factors[s.Factor[r]]
	for i := range dst {
		dst[i] = sum[i] * factor[i]
		s.Sum[i] += dst[i]
	}
}

func (s *Step) clearStale() {
	for _, r := range s.Stale {
		s.Src[r] = Vec{}
	}
}

func (v *Vec) addProduct(a, b *Vec) {
	v[0], v[1], v[2], v[3] = v[0]+a[0]*b[0], v[1]+a[1]*b[1], v[2]+a[2]*b[2], v[3]+a[3]*b[3]
	v[4], v[5], v[6], v[7] = v[4]+a[4]*b[4], v[5]+a[5]*b[5], v[6]+a[6]*b[6], v[7]+a[7]*b[7]
}
