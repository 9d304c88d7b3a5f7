package lanes

var portable = loops{
	products, dots, accumulate,
	[...]func(*Step, *Graph){forward, forward, forward},
	[...]func(*Step, *Graph, []float64){backward, backward, backward},
}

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

func forward(s *Step, g *Graph) { backward(s, g, nil) }

// backward takes two lanes at a time, which stay in registers. With a nil grad it is forward.
func backward(s *Step, g *Graph, grad []float64) {
	n, tape, src, weights := s.Lanes, s.Tape, s.Src, g.Weights
	clear(s.Sum[:n])
	for k, r := range s.Rows {
		index := g.Index[g.Start[r]:g.Start[r+1]]
		for lane := 0; lane < n; lane += 2 {
			out, e := pair(tape, s.At+k*n+lane), int(g.Start[r])*n+lane
			var first, second float64
			for _, column := range index {
				x, w := pair(tape, int(src[column])+lane), pair(weights, e)
				first, second = first+w[0]*x[0], second+w[1]*x[1]
				if grad != nil {
					d := pair(grad, e)
					d[0], d[1] = d[0]+out[0]*x[0], d[1]+out[1]*x[1]
				}
				e += n
			}
			factor := pair(s.Factors, int(s.Factor[r])*n+lane)
			out[0], out[1] = first*factor[0], second*factor[1]
			s.Sum[lane], s.Sum[lane+1] = s.Sum[lane]+out[0], s.Sum[lane+1]+out[1]
		}
		s.Dst[r] = int32(s.At + k*n)
	}
	for _, r := range s.Stale {
		src[r] = 0
	}
}

func pair(x []float64, at int) *[2]float64 { return (*[2]float64)(x[at : at+2]) }
