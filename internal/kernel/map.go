package kernel

import "math"

// Code names an elementwise function of the operands a, b and c.
type Code uint8

// The elementwise functions, in order of arity.
const (
	Copy Code = iota
	Neg
	Abs
	Sign // −1, 0 or 1; NaN for NaN
	Square
	Sqrt
	Exp
	Log
	Log1p
	Sin
	Cos
	Tanh
	Sigmoid  // 1/(1+e⁻ᵃ)
	Softplus // log(1+eᵃ)

	Add
	Sub
	Mul
	Div
	Pow
	Max     // NaN if either is NaN
	Min     // NaN if either is NaN
	Greater // 1 if a > b, else 0
	Equal   // 1 if a = b, else 0
	MulZero // 0 if a = 0, else a·b
	DivZero // 0 if a = 0, else a/b

	Where // b if a ≠ 0, else c
)

// Arity returns the number of operands that c takes.
func (c Code) Arity() int {
	switch {
	case c < Add:
		return 1
	case c < Where:
		return 2
	}
	return 3
}

// Map sets dst[i] to code(a[i], b[i], c[i]). An operand has the length of dst,
// or length 1 to stand for every element; unused operands are nil. dst may be
// an operand, but must not otherwise overlap one. An element's result does not
// depend on its position.
func Map(code Code, dst, a, b, c []float64) {
	n := len(dst)
	if n == 0 {
		return
	}
	fits := func(operand []float64) bool { return len(operand) == n || len(operand) == 1 }
	if code > Where || !fits(a) || code >= Add && !fits(b) || code == Where && !fits(c) {
		panic("kernel: operands do not fit the code and the destination")
	}
	apply(code, dst, a, b, c)
}

// indexMask returns m such that a[i&m] is element i of the operand a.
func indexMask(a []float64) int {
	if len(a) == 1 {
		return 0
	}
	return -1
}

func mapGo(code Code, dst, a, b, c []float64) {
	switch code.Arity() {
	case 1:
		unaryGo(code, dst, a)
	case 2:
		binaryGo(code, dst, a, b)
	default:
		ma, mb, mc := indexMask(a), indexMask(b), indexMask(c)
		for i := range dst {
			dst[i] = choose(a[i&ma] != 0, b[i&mb], c[i&mc])
		}
	}
}

// unaryGo and binaryGo spell out the functions that cost less than a call.
func unaryGo(code Code, dst, a []float64) {
	switch {
	case len(a) < len(dst):
		value := unary[code](a[0])
		for i := range dst {
			dst[i] = value
		}
	case code == Copy:
		copy(dst, a)
	case code == Neg:
		for i, v := range a[:len(dst)] {
			dst[i] = -v
		}
	case code == Square:
		for i, v := range a[:len(dst)] {
			dst[i] = v * v
		}
	case code == Sqrt:
		for i, v := range a[:len(dst)] {
			dst[i] = math.Sqrt(v)
		}
	default:
		f := unary[code]
		for i, v := range a[:len(dst)] {
			dst[i] = f(v)
		}
	}
}

func binaryGo(code Code, dst, a, b []float64) {
	ma, mb := indexMask(a), indexMask(b)
	switch code {
	case Add:
		for i := range dst {
			dst[i] = a[i&ma] + b[i&mb]
		}
	case Sub:
		for i := range dst {
			dst[i] = a[i&ma] - b[i&mb]
		}
	case Mul:
		for i := range dst {
			dst[i] = a[i&ma] * b[i&mb]
		}
	case Div:
		for i := range dst {
			dst[i] = a[i&ma] / b[i&mb]
		}
	case MulZero:
		for i := range dst {
			dst[i] = choose(a[i&ma] != 0, a[i&ma]*b[i&mb], 0)
		}
	case DivZero:
		for i := range dst {
			dst[i] = choose(a[i&ma] != 0, a[i&ma]/b[i&mb], 0)
		}
	case Max:
		for i := range dst {
			dst[i] = max(a[i&ma], b[i&mb])
		}
	default:
		f := binary[code]
		for i := range dst {
			dst[i] = f(a[i&ma], b[i&mb])
		}
	}
}

var unary = [...]func(a float64) float64{
	Copy:     func(a float64) float64 { return a },
	Neg:      func(a float64) float64 { return -a },
	Abs:      math.Abs,
	Sign:     sign,
	Square:   func(a float64) float64 { return a * a },
	Sqrt:     math.Sqrt,
	Exp:      exp,
	Log:      log,
	Log1p:    math.Log1p,
	Sin:      math.Sin,
	Cos:      math.Cos,
	Tanh:     math.Tanh,
	Sigmoid:  sigmoid,
	Softplus: func(a float64) float64 { return max(a, 0) + math.Log1p(exp(-math.Abs(a))) },
}

var binary = [...]func(a, b float64) float64{
	Pow:     pow,
	Max:     func(a, b float64) float64 { return max(a, b) },
	Min:     func(a, b float64) float64 { return min(a, b) },
	Greater: func(a, b float64) float64 { return choose(a > b, 1, 0) },
	Equal:   func(a, b float64) float64 { return choose(a == b, 1, 0) },
	MulZero: func(a, b float64) float64 { return choose(a != 0, a*b, 0) },
	DivZero: func(a, b float64) float64 { return choose(a != 0, a/b, 0) },
}

func choose(condition bool, yes, no float64) float64 {
	if condition {
		return yes
	}
	return no
}

func sign(a float64) float64 {
	switch {
	case a > 0:
		return 1
	case a < 0:
		return -1
	}
	return math.Abs(a)
}

// exp is math.Exp, kept away from the ends of its range. Its amd64 form
// overflows from 709.44, not 709.78, and its arm64 form gives 0 for the
// smallest subnormal results. Both shifts of the argument are exact.
func exp(a float64) float64 {
	const expOfMinus64 = 1.603810890548637852976e-28
	switch {
	case a > 709:
		return math.Exp(a-1) * math.E
	case a < -708:
		return math.Exp(a+64) * expOfMinus64
	}
	return math.Exp(a)
}

// log is math.Log, whose amd64 form misreads subnormal numbers.
func log(a float64) float64 {
	if a < 0x1p-1022 {
		return math.Log(a*0x1p54) - 54*math.Ln2
	}
	return math.Log(a)
}

// pow is math.Pow, which inherits the fault of math.Log.
func pow(a, b float64) float64 {
	if 0 < a && a < 0x1p-1022 {
		return math.Pow(a*0x1p54, b) * math.Pow(0x1p-54, b)
	}
	return math.Pow(a, b)
}

func sigmoid(a float64) float64 {
	e := exp(-math.Abs(a))
	return choose(a < 0, e, 1) / (1 + e)
}
