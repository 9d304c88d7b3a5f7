package script

import (
	"errors"
	"fmt"
	"math"
	"math/big"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// arrayOperators names the function that each operator applies to arrays.
var arrayOperators = map[syntax.Token]string{
	syntax.PLUS: "add", syntax.MINUS: "subtract", syntax.STAR: "multiply", syntax.SLASH: "divide", syntax.STARSTAR: "pow",
	syntax.SLASHSLASH: "floor_divide", syntax.PERCENT: "mod", syntax.AMP: "logical_and", syntax.PIPE: "logical_or",
	syntax.EQL: "equal", syntax.NEQ: "not_equal",
	syntax.LT: "less", syntax.LE: "less_equal", syntax.GT: "greater", syntax.GE: "greater_equal",
}

// binary returns x op y: as Starlark has it where that has a meaning, and otherwise as NumPy does.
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
		if err := s.spend(operatorCost(op, x, y)); err != nil {
			return nil, err
		}
		z, err := starlark.Binary(op, x, y)
		if isHuge(z) {
			return nil, errHugeInt
		}
		if err == nil || isNumber(x) && isNumber(y) && op != syntax.CIRCUMFLEX || !isNumeric(x) || !isNumeric(y) {
			return z, err
		}
	}
	if name, ok := arrayOperators[op]; ok {
		return s.apply(name, x, y)
	}
	return nil, fmt.Errorf("%s takes only integers; for a power, write a ** b or pow(a, b)", op)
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
	_, isBool := v.(starlark.Bool)
	return isList || isBool || isNumber(v) || isTensor(v)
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
		m, _ := starlark.AsFloat(x)
		n, _ := starlark.AsFloat(y)
		return length(x)*min(max(n, 1), math.MaxInt32) + length(y)*min(max(m, 1), math.MaxInt32)
	case syntax.PERCENT:
		return surveyOf(x, y).steps
	}
	return length(x) + length(y)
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
		holds, err := starlark.Compare(op, x, y)
		return starlark.Bool(holds), err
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

// plainPower returns x to the power y if both are numbers and so is the result, and otherwise nil.
func plainPower(x, y starlark.Value) starlark.Value {
	base, ok := starlark.AsFloat(x)
	exponent, alsoOK := starlark.AsFloat(y)
	if !ok || !alsoOK || math.IsNaN(math.Pow(base, exponent)) {
		return nil
	}
	m, ok := x.(starlark.Int)
	n, alsoOK := y.(starlark.Int)
	if ok && alsoOK && exponent >= 0 && float64(m.BigInt().BitLen())*exponent <= maxIntBits {
		return starlark.MakeBigInt(new(big.Int).Exp(m.BigInt(), n.BigInt(), nil))
	}
	return starlark.Float(math.Pow(base, exponent))
}
