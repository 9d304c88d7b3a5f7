package formula

import (
	"math"

	"github.com/gradus-go/gradus/internal/kernel"
)

// Apply returns code(a, b, c). It ignores the operands that the code does not take.
func (p *Program) Apply(code kernel.Code, a, b, c Value) Value {
	zero, one := p.Number(0), p.Number(1)
	switch code {
	case kernel.Copy:
		return a
	case kernel.Neg:
		return p.negative(a)
	case kernel.Abs:
		return p.abs(a)
	case kernel.Sign:
		return p.choose(p.abs(a), Greater, zero, p.do(Or, p.signOf(a), one), p.abs(a))
	case kernel.Square:
		return p.times(a, a)
	case kernel.Sqrt:
		return p.do(Sqrt, a, 0)
	case kernel.Exp:
		return p.exp(a)
	case kernel.Log:
		return p.log(a)
	case kernel.Log1p:
		return p.log1p(a)
	case kernel.Sin, kernel.Cos:
		return p.sinusoid(code, a)
	case kernel.Tanh:
		return p.tanh(a)
	case kernel.Sigmoid:
		return p.over(p.choose(a, Less, zero, p.decay(a), one), p.plus(p.decay(a), one))
	case kernel.Softplus:
		return p.plus(p.log1p(p.decay(a)), p.do(Max, a, zero))
	case kernel.Pow:
		return p.pow(a, b)
	case kernel.Max: // with NaN passed on, and +0 above −0
		return p.choose(a, Unordered, b, p.Number(math.NaN()), p.do(And, p.do(Max, a, b), p.do(Max, b, a)))
	case kernel.Min:
		return p.do(Or, p.do(Min, a, b), p.do(Min, b, a))
	case kernel.Greater:
		return p.choose(a, Greater, b, one, zero)
	case kernel.Equal:
		return p.choose(a, Equal, b, one, zero)
	case kernel.Where:
		return p.where(a, b, c)
	}
	return p.do(arithmetic[code], a, b)
}

var arithmetic = [...]Op{
	kernel.Add: Add, kernel.Sub: Sub, kernel.Mul: Mul, kernel.Div: Div, kernel.MulZero: MulZero, kernel.DivZero: DivZero,
}

// where uses the comparison itself if the condition is one, and not the 0 or 1 that it gave.
func (p *Program) where(condition, yes, no Value) Value {
	zero, one := p.Number(0), p.Number(1)
	if in := p.Code[condition]; in.Op == Select && in.Args[2] == one && in.Args[3] == zero {
		return p.choose(in.Args[0], Comparison(in.Bits), in.Args[1], yes, no)
	}
	return p.choose(condition, NotEqual, zero, yes, no)
}

// polynomial returns Σ coefficient(i)·xⁱ over i < terms, by Horner's rule on the even and the odd
// powers apart: the processor overlaps the two chains.
func (p *Program) polynomial(x Value, terms int, coefficient func(i float64) float64) Value {
	square := p.times(x, x)
	var chains [2]Value
	for i := terms - 1; i >= 0; i-- {
		next := p.Number(coefficient(float64(i)))
		if i < terms-2 {
			next = p.fma(chains[i%2], square, next)
		}
		chains[i%2] = next
	}
	return p.fma(chains[1], x, chains[0])
}

// rounder, added to a number below 2⁵¹, rounds it to a whole one and leaves that in the low bits.
const rounder = 0x1.8p52

// ln2High has so few bits that its product with an exponent is exact.
const (
	ln2High = 0x1.62e42feep-1
	ln2Low  = math.Ln2 - ln2High
)

// reduce returns a whole k and r with x = k·ln2 + r and |r| ≤ ln2/2.
func (p *Program) reduce(x Value) (k, r Value) {
	k = p.minus(p.fma(x, p.Number(math.Log2E), p.Number(rounder)), p.Number(rounder))
	return k, p.fma(k, p.Number(-ln2Low), p.fma(k, p.Number(-ln2High), x))
}

// expm1 returns eʳ − 1 for |r| ≤ ln2/2, by Taylor's series to r¹³.
func (p *Program) expm1(r Value) Value {
	series := p.polynomial(r, 12, func(i float64) float64 { return 1 / math.Gamma(i+3) })
	return p.fma(p.times(r, r), series, r)
}

// scale returns a·2ᵏ for a near 1 and whole |k| < 2000, rounded once. Without the instruction, it
// builds two powers of two, since 2ᵏ itself may be out of range.
func (p *Program) scale(a, k Value) Value {
	if p.HasScale {
		return p.do(Scale, a, k)
	}
	bias := p.Number(rounder + 1023)
	half := p.fma(k, p.Number(0.5), bias)
	rest := p.plus(p.minus(k, p.minus(half, bias)), bias)
	return p.times(p.times(a, p.shift(ShiftLeft, half, 52)), p.shift(ShiftLeft, rest, 52))
}

// Outside this range eˣ is 0 or +∞.
const minExponent, maxExponent = -746, 710

func (p *Program) exp(x Value) Value {
	// Lanes that would vanish compute e⁰ instead, since underflow is slow.
	ifLive := func(v Value) Value { return p.choose(x, NotLess, p.Number(minExponent), v, p.Number(0)) }
	k, r := p.reduce(ifLive(p.do(Min, p.Number(maxExponent), x)))
	return ifLive(p.scale(p.plus(p.expm1(r), p.Number(1)), k))
}

// decay returns exp(−|x|).
func (p *Program) decay(x Value) Value { return p.exp(p.negative(p.abs(x))) }

// split returns k and f with x = 2ᵏ(1+f) and √½ ≤ 1+f < √2, for a positive x.
func (p *Program) split(x Value) (k, f Value) {
	root := math.Float64bits(math.Sqrt2 / 2)
	ifSubnormal := func(yes, no Value) Value { return p.choose(x, Less, p.Number(0x1p-1022), yes, no) }
	shifted := p.do(AddBits, ifSubnormal(p.times(x, p.Number(0x1p54)), x), p.bits(math.Float64bits(1)-root))
	k = p.do(Or, p.shift(ShiftRight, shifted, 52), p.Number(rounder))
	k = p.minus(k, ifSubnormal(p.Number(rounder+1023+54), p.Number(rounder+1023)))
	return k, p.minus(p.do(AddBits, p.do(And, shifted, p.bits(1<<52-1)), p.bits(root)), p.Number(1))
}

// artanhTail returns 2s²/3 + 2s⁴/5 + …, which is (2 artanh s − 2s)/s, for |s| < 0.172.
func (p *Program) artanhTail(s Value, terms int) Value {
	square := p.times(s, s)
	return p.times(square, p.polynomial(square, terms, func(i float64) float64 { return 2 / (2*i + 3) }))
}

// log uses log(1+f) = 2 artanh s = f − s·(f − artanhTail(s)), with s = f/(2+f).
func (p *Program) log(x Value) Value {
	k, f := p.split(x)
	s := p.over(f, p.plus(f, p.Number(2)))
	y := p.fma(s, p.minus(p.artanhTail(s, 10), f), p.times(k, p.Number(ln2Low)))
	y = p.fma(k, p.Number(ln2High), p.plus(y, f))

	zero := p.Number(0)
	y = p.choose(x, Less, p.Number(math.Inf(1)), y, x)
	y = p.choose(x, Less, zero, p.Number(math.NaN()), y)
	return p.choose(x, Equal, zero, p.Number(math.Inf(-1)), y)
}

// log1p adds to log u, for u = 1+x as rounded, the first-order term in what the rounding lost.
func (p *Program) log1p(x Value) Value {
	one := p.Number(1)
	u := p.plus(x, one)
	term := p.over(p.minus(x, p.minus(u, one)), u)
	y := p.plus(p.log(u), p.choose(term, Equal, term, term, p.Number(0)))
	return p.choose(u, Equal, one, x, y)
}

// tanh uses tanh|x| = m/(m+2), with m = exp(2|x|) − 1 = 2ᵏ(eʳ − 1) + (2ᵏ − 1).
func (p *Program) tanh(x Value) Value {
	const saturated = 20 // tanh rounds to 1 from here on
	size, one := p.do(Min, p.Number(saturated), p.abs(x)), p.Number(1)
	k, r := p.reduce(p.plus(size, size))
	power := p.scale(one, k)
	m := p.fma(power, p.expm1(r), p.minus(power, one))
	return p.do(Or, p.over(m, p.plus(m, p.Number(2))), p.signOf(x))
}

// π/2 as the sum of three numbers, each the rounding error of those before.
const (
	halfPi1 = 0x1.921fb54442d18p0
	halfPi2 = 0x1.1a62633145c07p-54
	halfPi3 = -0x1.f1976b7ed8fbcp-110
)

// sinusoid returns the sine or cosine by Cody and Waite's reduction x = k·π/2 + r with |r| ≤ π/4, and
// Taylor's series in r. The last two bits of k choose among ±sin r and ±cos r.
func (p *Program) sinusoid(code kernel.Code, x Value) Value {
	zero, one := p.Number(0), p.Number(1)
	quadrant := p.fma(x, p.Number(2/math.Pi), p.Number(rounder))
	k, r := p.minus(quadrant, p.Number(rounder)), x
	for _, part := range []float64{halfPi1, halfPi2, halfPi3} {
		r = p.fma(k, p.Number(-part), r)
	}
	square := p.times(r, r)
	series := func(firstPower float64) Value {
		return p.polynomial(square, 8, func(i float64) float64 { return -math.Pow(-1, i) / math.Gamma(2*i+firstPower+1) })
	}
	sin := p.fma(p.times(r, square), series(3), r)
	cos := p.fma(square, series(2), one)

	if code == kernel.Cos { // cos x = sin(x + π/2)
		quadrant = p.plus(quadrant, one)
	}
	signedByParity := p.do(Or, p.shift(ShiftLeft, quadrant, 63), one)
	y := p.do(Xor, p.choose(signedByParity, Less, zero, cos, sin), p.signOf(p.shift(ShiftLeft, quadrant, 62)))
	if code == kernel.Sin {
		y = p.choose(x, Equal, zero, x, y) // which keeps a negative zero
	}
	return p.fallback(code, y, x, x, p.choose(p.abs(x), Greater, p.Number(kernel.MaxAngle), one, zero))
}

// pow returns exp(b·log a). The logarithm and the product are kept as sums of two numbers, since the
// exponential magnifies their rounding errors by up to 709.
// Whole exponents, square roots, and bases that are not positive and finite, fall back.
func (p *Program) pow(a, b Value) Value {
	zero, one, two := p.Number(0), p.Number(1), p.Number(2)
	k, f := p.split(a)
	u := p.plus(f, two)
	s := p.over(f, u)
	uLow := p.plus(p.minus(two, u), f)
	sLow := p.over(p.fma(p.negative(s), uLow, p.fma(p.negative(s), u, f)), u)

	whole, twice := p.times(k, p.Number(ln2High)), p.plus(s, s)
	high := p.plus(whole, twice)
	low := p.fma(k, p.Number(ln2Low), p.plus(p.minus(whole, high), twice))
	low = p.fma(s, p.artanhTail(s, 12), p.fma(p.plus(sLow, sLow), p.fma(s, s, one), low))
	log := p.plus(high, low)
	logLow := p.plus(p.minus(high, log), low)

	product := p.times(b, log)
	productLow := p.fma(b, logLow, p.fma(b, log, p.negative(product)))
	clamped := p.do(Max, p.Number(minExponent), p.do(Min, p.Number(maxExponent), product))
	n, r := p.reduce(clamped)
	y := p.scale(p.plus(p.expm1(p.plus(r, p.choose(clamped, Equal, product, productLow, zero))), one), n)

	rounded := p.minus(p.plus(b, p.Number(rounder)), p.Number(rounder))
	unusual := p.choose(p.abs(b), Less, p.Number(kernel.MaxPower), p.choose(b, Equal, rounded, one, p.choose(b, Equal, p.Number(0.5), one, zero)), one)
	unusual = p.choose(a, Greater, zero, p.choose(a, Less, p.Number(math.Inf(1)), unusual, one), one)
	return p.fallback(kernel.Pow, y, a, b, unusual)
}

func (p *Program) fallback(code kernel.Code, usual, a, b, outOfRange Value) Value {
	return p.add(Instruction{Op: Fallback, Args: [4]Value{usual, a, b, outOfRange}, Bits: uint64(code)})
}
