package script

import (
	"errors"
	"fmt"
	"math"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// arrayOperators names the function that each operator applies to arrays.
var arrayOperators = map[syntax.Token]string{
	syntax.PLUS: "add", syntax.MINUS: "subtract", syntax.STAR: "multiply", syntax.SLASH: "divide", syntax.STARSTAR: "pow",
	syntax.SLASHSLASH: "floor_divide", syntax.PERCENT: "mod", syntax.AMP: "bitwise_and", syntax.PIPE: "bitwise_or",
	syntax.EQL: "equal", syntax.NEQ: "not_equal",
	syntax.LT: "less", syntax.LE: "less_equal", syntax.GT: "greater", syntax.GE: "greater_equal",
}

// binary returns x op y: as Python has it where that has a meaning, and otherwise as NumPy does.
func (s *Script) binary(op syntax.Token, x, y starlark.Value) (starlark.Value, error) {
	switch op {
	case syntax.EQL, syntax.NEQ, syntax.LT, syntax.LE, syntax.GT, syntax.GE:
		return s.compare(op, x, y)
	case syntax.IN, syntax.NOT_IN:
		return s.contains(op, x, y)
	case syntax.STARSTAR:
		return s.apply("pow", x, y)
	}
	if _, isText := x.(starlark.String); isText || !isTensor(x) && !isTensor(y) {
		if z, err := s.plainBinary(op, x, y); !errors.Is(err, errNeedsArrays) {
			return z, err
		}
	}
	if op == syntax.STAR && (repeatsByVariable(x, y) || repeatsByVariable(y, x)) {
		return nil, errors.New("an integer repeats a list, but this one depends on the variables: to scale the list, pass it to array")
	}
	if name, ok := arrayOperators[op]; ok {
		return s.apply(name, x, y)
	}
	return nil, fmt.Errorf("%s takes only plain integers; for a power, write a ** b or pow(a, b)", op)
}

// errNeedsArrays says that an operation has a meaning only if its operands are taken as arrays.
var errNeedsArrays = errors.New("the operands must be arrays")

// plainBinary returns x op y as Python has it, for values that are no arrays.
func (s *Script) plainBinary(op syntax.Token, x, y starlark.Value) (starlark.Value, error) {
	numeric := isNumeric(x) && isNumeric(y)
	if isBool(x) && isBool(y) && (op == syntax.AMP || op == syntax.PIPE || op == syntax.CIRCUMFLEX) {
		return nil, errNeedsArrays // as integers they would not give a truth value
	}
	if numeric {
		x, y = boolAsInt(x), boolAsInt(y)
	}
	if err := s.spend(operatorCost(op, x, y)); err != nil {
		return nil, err
	}
	z, err := starlark.Binary(op, x, y)
	_, isFloat := z.(starlark.Float)
	switch {
	case isHuge(z):
		return nil, errHugeInt
	case isFloat && op == syntax.SLASHSLASH: // Starlark's is floor(x/y)
		a, _ := starlark.AsFloat(x)
		b, _ := starlark.AsFloat(y)
		return starlark.Float(floorQuotient(a, b)), nil
	case err == nil || !numeric || isNumber(x) && isNumber(y) && op != syntax.CIRCUMFLEX:
		return z, err
	case op == syntax.PLUS && !isNumber(x) && !isNumber(y):
		return nil, fmt.Errorf("%s + %s could join or add: write list(a) + list(b), or array(a) + b", x.Type(), y.Type())
	case op == syntax.STAR && looksRepeated(x, y):
		return nil, fmt.Errorf("[a] * %v could repeat or scale: write [a] * int(n), or array([a]) * n", y)
	}
	return nil, errNeedsArrays
}

// looksRepeated reports whether x * y is the idiom [a] * n, but with a float such as 6 / 2 for n.
func looksRepeated(x, y starlark.Value) bool {
	n, ok := y.(starlark.Float)
	return ok && n >= 0 && isWhole(float64(n)) && starlark.Len(x) == 1
}

func repeatsByVariable(list, count starlark.Value) bool {
	_, isList := asList(list)
	t, ok := count.(*tensor)
	return isList && ok && t.kind == integer && len(t.shape) == 0
}

func isTensor(v starlark.Value) bool {
	_, ok := v.(*tensor)
	return ok
}

func isNumber(v starlark.Value) bool {
	switch v.(type) {
	case starlark.Int, starlark.Float:
		return true
	}
	return false
}

// isNumeric reports whether v may convert to a tensor.
func isNumeric(v starlark.Value) bool {
	_, isList := asList(v)
	return isList || isBool(v) || isNumber(v) || isTensor(v)
}

func isHuge(v starlark.Value) bool {
	n, ok := v.(starlark.Int)
	if !ok {
		return false
	}
	_, small := n.Int64()
	return !small && n.BigInt().BitLen() > maxIntBits
}

func operatorCost(op syntax.Token, x, y starlark.Value) float64 {
	switch op {
	case syntax.STAR:
		return length(x)*repeats(y) + length(y)*repeats(x)
	case syntax.PERCENT:
		return surveyOf(x, y).steps
	}
	return length(x) + length(y)
}

// repeats returns how many times multiplying by v may copy a list.
func repeats(v starlark.Value) float64 {
	if n, ok := v.(starlark.Int); ok {
		return min(max(float64(n.Float()), 1), math.MaxInt32)
	}
	return 1
}

// compare refuses to compare what varies. A mask would do in where, but as a constraint
// x[0] <= 1 would silently mean the opposite, with no gradient.
func (s *Script) compare(op syntax.Token, x, y starlark.Value) (starlark.Value, error) {
	seen := surveyOf(x, y)
	if !seen.tensors || !isNumeric(x) || !isNumeric(y) {
		if err := s.spend(seen.steps); err != nil {
			return nil, err
		}
		if seen.tensors && x != starlark.None && y != starlark.None {
			return nil, fmt.Errorf("cannot compare %s with %s: %s", x.Type(), y.Type(), useWhere)
		}
		return plainCompare(op, x, y)
	}
	for _, side := range []starlark.Value{x, y} {
		if t, err := s.asTensor(side); err != nil {
			return nil, err
		} else if t.varies {
			return nil, fmt.Errorf("%w; for the constraint a <= b, write a - b", errBranch)
		}
	}
	return s.apply(arrayOperators[op], x, y)
}

// plainCompare compares as Python does. Starlark would put NaN above all numbers and equal to itself,
// and would find True unequal to 1.
func plainCompare(op syntax.Token, x, y starlark.Value) (starlark.Value, error) {
	x, y = boolsAsInts(x), boolsAsInts(y)
	if isNumber(x) && isNumber(y) && (isNaN(x) || isNaN(y)) {
		return starlark.Bool(op == syntax.NEQ), nil
	}
	holds, err := starlark.Compare(op, x, y)
	return starlark.Bool(holds), err
}

// boolsAsInts applies [boolAsInt] throughout nested lists and tuples, which it copies. The caller has
// paid for them, so they hold no cycle.
func boolsAsInts(v starlark.Value) starlark.Value {
	switch v := v.(type) {
	case starlark.Tuple:
		items := make(starlark.Tuple, len(v))
		for i, item := range v {
			items[i] = boolsAsInts(item)
		}
		return items
	case *starlark.List:
		items := make([]starlark.Value, v.Len())
		for i := range items {
			items[i] = boolsAsInts(v.Index(i))
		}
		return starlark.NewList(items)
	}
	return boolAsInt(v)
}

func (s *Script) contains(op syntax.Token, x, y starlark.Value) (starlark.Value, error) {
	seen := surveyOf(x)
	switch y.(type) {
	case *starlark.Dict, *starlark.Set:
	default:
		seen.add(y, 0)
	}
	if seen.tensors {
		return nil, errors.New("in cannot search arrays, or for them: " + useWhere)
	}
	if err := s.spend(seen.steps); err != nil {
		return nil, err
	}
	if _, isList := asList(y); isList {
		x, y = boolsAsInts(x), boolsAsInts(y)
	}
	return starlark.Binary(op, x, y)
}

// An update is the right side of an assignment such as a += b. Starlark knows no such type, so
// it hands both sides to Binary, having evaluated each once.
type update struct {
	starlark.Value
	script *Script
}

func (u update) Binary(op syntax.Token, x starlark.Value, _ starlark.Side) (starlark.Value, error) {
	list, isList := x.(*starlark.List)
	more, isMore := asList(u.Value)
	if op != syntax.PLUS || !isList || !isMore {
		return u.script.binary(op, x, u.Value)
	}
	if err := u.script.spend(length(more)); err != nil {
		return nil, err
	}
	for i := range more.Len() {
		if err := list.Append(more.Index(i)); err != nil {
			return nil, err
		}
	}
	return list, nil
}
