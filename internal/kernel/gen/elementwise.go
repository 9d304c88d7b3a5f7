package main

import (
	"maps"
	"math"
	"slices"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gradus-go/gradus/internal/kernel"
)

// formulas returns the vector form of each code that has one.
func (v isa) formulas() map[kernel.Code]func(x []vec) vec {
	one := func() vec { return v.number(1) }
	nonzero := func(a vec) mask { return v.compare(a, notEqual, v.zero()) }
	return map[kernel.Code]func(x []vec) vec{
		kernel.Copy:     func(x []vec) vec { return x[0] },
		kernel.Neg:      func(x []vec) vec { return v.do(asm.VXORPD, x[0], v.signBit()) },
		kernel.Abs:      func(x []vec) vec { return v.abs(x[0]) },
		kernel.Sign:     func(x []vec) vec { return v.sign(x[0]) },
		kernel.Square:   func(x []vec) vec { return v.mul(x[0], x[0]) },
		kernel.Sqrt:     func(x []vec) vec { return v.do(asm.VSQRTPD, x[0]) },
		kernel.Exp:      func(x []vec) vec { return v.exp(x[0]) },
		kernel.Log:      func(x []vec) vec { return v.log(x[0]) },
		kernel.Log1p:    func(x []vec) vec { return v.log1p(x[0]) },
		kernel.Tanh:     func(x []vec) vec { return v.tanh(x[0]) },
		kernel.Sigmoid:  func(x []vec) vec { return v.sigmoid(x[0]) },
		kernel.Softplus: func(x []vec) vec { return v.softplus(x[0]) },
		kernel.Add:      func(x []vec) vec { return v.add(x[0], x[1]) },
		kernel.Sub:      func(x []vec) vec { return v.sub(x[0], x[1]) },
		kernel.Mul:      func(x []vec) vec { return v.mul(x[0], x[1]) },
		kernel.Div:      func(x []vec) vec { return v.div(x[0], x[1]) },
		kernel.Max:      func(x []vec) vec { return v.maximum(x[0], x[1]) },
		kernel.Min:      func(x []vec) vec { return v.or(v.min(x[0], x[1]), v.min(x[1], x[0])) },
		kernel.Greater:  func(x []vec) vec { return v.keep(v.compare(x[0], greater, x[1]), one()) },
		kernel.Equal:    func(x []vec) vec { return v.keep(v.compare(x[0], equal, x[1]), one()) },
		kernel.MulZero:  func(x []vec) vec { return v.keep(nonzero(x[0]), v.mul(x[0], x[1])) },
		kernel.DivZero:  func(x []vec) vec { return v.keep(nonzero(x[0]), v.div(x[0], x[1])) },
		kernel.Where:    func(x []vec) vec { return v.choose(nonzero(x[0]), x[1], x[2]) },
	}
}

func (v isa) elementwise() {
	function("map"+v.name, "func(code int, dst, a, b, c []float64)")
	// An operand of length 1 is spread over an aligned vector on the stack, and has step 0.
	spare := asm.GP64()
	asm.LEAQ(asm.AllocLocal(4*v.bytes()).Offset(v.bytes()-1), spare)
	asm.ANDQ(operand.I8(-v.bytes()), spare)
	var pointers, steps [3]reg.Register
	for i, name := range []string{"a", "b", "c"} {
		pointers[i], steps[i] = base(name), asm.GP64()
		asm.MOVQ(operand.U32(v.bytes()), steps[i])
		asm.CMPQ(length(name), operand.U8(1))
		unless(asm.JNE, func() {
			value := v.do(asm.VBROADCASTSD, at(pointers[i]))
			asm.LEAQ(at(spare).Offset(i*v.bytes()), pointers[i])
			v.store(at(pointers[i]), value, nil)
			asm.XORQ(steps[i], steps[i])
		})
	}

	dst, n, formulas := base("dst"), length("dst"), v.formulas()
	var cases []int
	for _, code := range slices.Sorted(maps.Keys(formulas)) {
		cases = append(cases, int(code))
	}
	dispatch(integer("code"), cases, func(c int) {
		code := kernel.Code(c)
		v.sweep(n, func(m mask) {
			x := make([]vec, code.Arity())
			for i := range x {
				x[i] = v.load(v.vec(), at(pointers[i]), m)
				asm.ADDQ(steps[i], pointers[i])
			}
			v.store(at(dst), formulas[code](x), m)
			asm.ADDQ(operand.U8(v.bytes()), dst)
		})
		leave()
	})
}

func (v isa) sign(a vec) vec {
	unit := v.or(v.and(a, v.signBit()), v.number(1))
	size := v.abs(a)
	return v.choose(v.compare(size, greater, v.zero()), unit, size)
}

// maximum propagates NaN, and ranks +0 above −0.
func (v isa) maximum(a, b vec) vec {
	return v.choose(v.compare(a, unordered, b), v.number(math.NaN()), v.and(v.max(a, b), v.max(b, a)))
}

// polynomial returns Σ coefficient(i)·xⁱ over i < terms, as two chains in x²
// that the processor can overlap.
func (v isa) polynomial(x vec, terms int, coefficient func(i float64) float64) vec {
	square := v.mul(x, x)
	var chains [2]vec
	for i := terms - 1; i >= 0; i-- {
		next := v.number(coefficient(float64(i)))
		if chains[i%2] != nil {
			addProduct(next, chains[i%2], square)
		}
		chains[i%2] = next
	}
	return addProduct(chains[0], chains[1], x)
}

// ln2High has so few bits that its product with an exponent is exact.
const (
	ln2High = 0x1.62e42feep-1
	ln2Low  = math.Ln2 - ln2High
)

// reduce returns k and q with eˣ = 2ᵏ(1+q). It takes x = k·ln2 + r with
// |r| ≤ ln2/2, and q from Taylor's series to r¹³.
func (v isa) reduce(x vec) (k, q vec) {
	k = v.sub(addProduct(v.number(rounder), x, v.number(math.Log2E)), v.number(rounder))
	r := addProduct(v.do(asm.VMOVAPD, x), k, v.number(-ln2High))
	addProduct(r, k, v.number(-ln2Low))
	series := v.polynomial(r, 12, func(i float64) float64 { return 1 / math.Gamma(i+3) })
	return k, addProduct(r, v.mul(r, r), series)
}

func (v isa) exp(x vec) vec {
	// Lanes that would vanish compute e⁰ instead, since underflow is slow.
	live := v.compare(x, notLess, v.number(-746))
	k, q := v.reduce(v.keep(live, v.min(v.number(710), x)))
	return v.keep(live, v.ldexp(v.add(q, v.number(1)), k))
}

// log takes x = 2ᵏ(1+f) with √½ ≤ 1+f < √2. With s = f/(2+f),
// log(1+f) = 2 artanh s = f − s(f − 2s²/3 − 2s⁴/5 − …).
func (v isa) log(x vec) vec {
	root := math.Float64bits(math.Sqrt2 / 2)
	tiny := v.compare(x, less, v.number(0x1p-1022))
	shifted := v.do(asm.VPADDQ, v.choose(tiny, v.mul(x, v.number(0x1p54)), x), v.bits(math.Float64bits(1)-root))
	k := v.or(v.do(asm.VPSRLQ, shifted, operand.U8(52)), v.number(rounder))
	k = v.sub(k, v.choose(tiny, v.number(rounder+1023+54), v.number(rounder+1023)))
	f := v.sub(v.do(asm.VPADDQ, v.and(shifted, v.bits(1<<52-1)), v.bits(root)), v.number(1))

	s := v.div(f, v.add(f, v.number(2)))
	square := v.mul(s, s)
	series := v.polynomial(square, 10, func(i float64) float64 { return 2 / (2*i + 3) })
	y := addProduct(v.mul(k, v.number(ln2Low)), s, v.sub(v.mul(square, series), f))
	y = addProduct(v.add(y, f), k, v.number(ln2High))

	y = v.choose(v.compare(x, less, v.number(math.Inf(1))), y, x)
	y = v.choose(v.compare(x, less, v.zero()), v.number(math.NaN()), y)
	return v.choose(v.compare(x, equal, v.zero()), v.number(math.Inf(-1)), y)
}

// log1p adds to log u, for u = 1+x as rounded, the first-order term in what the rounding lost.
func (v isa) log1p(x vec) vec {
	u := v.add(x, v.number(1))
	term := v.div(v.sub(x, v.sub(u, v.number(1))), u)
	y := v.add(v.log(u), v.keep(v.compare(term, equal, term), term))
	return v.choose(v.compare(u, equal, v.number(1)), x, y)
}

// decay returns exp(−|x|).
func (v isa) decay(x vec) vec { return v.exp(v.or(x, v.signBit())) }

func (v isa) sigmoid(x vec) vec {
	e := v.decay(x)
	return v.div(v.choose(v.compare(x, less, v.zero()), e, v.number(1)), v.add(e, v.number(1)))
}

func (v isa) softplus(x vec) vec { return v.add(v.log1p(v.decay(x)), v.max(x, v.zero())) }

// tanh uses tanh|x| = m/(m+2), with m = exp(2|x|) − 1 = 2ᵏq + (2ᵏ − 1). It is 1 from |x| = 20 on.
func (v isa) tanh(x vec) vec {
	size := v.min(v.number(20), v.abs(x))
	k, q := v.reduce(v.add(size, size))
	power := v.ldexp(v.number(1), k)
	m := addProduct(v.sub(power, v.number(1)), power, q)
	return v.or(v.div(m, v.add(m, v.number(2))), v.and(x, v.signBit()))
}
