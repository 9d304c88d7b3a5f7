package kernel

// Apply returns code(a, b, c) for single numbers, with the bits that Map gives.
func Apply(code Code, a, b, c float64) float64 {
	switch code {
	case Add:
		return a + b
	case Sub:
		return a - b
	case Mul:
		return a * b
	case Div:
		return a / b
	case Where:
		return choose(a != 0, b, c)
	}
	switch {
	case active != portable:
		x := [...]float64{a, b}
		apply(code, x[:1], x[:1], x[1:], nil)
		return x[0]
	case code.Arity() == 1:
		return unary[code](a)
	}
	return binary[code](a, b)
}
