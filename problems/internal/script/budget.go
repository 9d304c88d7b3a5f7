package script

import (
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"github.com/gradus-go/gradus/internal/limit"
)

// A budget of steps bounds the interpreter's time and memory, and ends a script at the same place on
// every machine. An instruction is a step, and so is each item of a list, and each bytesPerStep of a
// string, that an operation makes or reads.
const (
	maxSteps     = 10_000_000
	bytesPerStep = 64
	stepsPerCall = 5   // of the library
	stepsPerOp   = 100 // to build one tensor, or print one line
	maxCallDepth = 1000
	maxIntBits   = 4096
	maxAxes      = 32
)

// maxNumbers bounds the elements that a script's operations on fixed arrays make or read. Those run at
// the speed of memory, and the account of memory bounds their size, so this only has to end a loop that
// would not: it is a thousand passes over ten million numbers.
const maxNumbers = 1e10

const vectorise = "vectorise, and write loops with scan"

var (
	errSteps = fmt.Errorf("the script is past the limit of %d steps, which counts the size of its lists and strings too: %s",
		maxSteps, vectorise)
	errNumbers   = fmt.Errorf("the script is past the limit of %g numbers in all its operations on fixed arrays: compute each array once", maxNumbers)
	errRecursion = fmt.Errorf("calls are nested past the limit of %d: %s", maxCallDepth, vectorise)
	errHugeInt   = fmt.Errorf("an integer is past the limit of %d bits: use floats", maxIntBits)
)

// spend takes steps from the budget. They are a float so that products cannot overflow.
func (s *Script) spend(steps float64) error {
	if float64(s.thread.Steps)+steps >= maxSteps {
		return errSteps
	}
	s.thread.Steps += uint64(max(steps, 0))
	return nil
}

// spendNumbers pays for filling an array of so many numbers, which is then copied into a constant.
func (s *Script) spendNumbers(count float64) error {
	if err := limit.CheckMemory("an array", 2*8*count); err != nil {
		return fmt.Errorf("%w; %s", err, vectorise)
	}
	return s.countNumbers(count)
}

// countNumbers pays for making or reading so many numbers.
func (s *Script) countNumbers(count float64) error {
	if s.numbers += count; s.numbers > maxNumbers {
		return errNumbers
	}
	return nil
}

// length returns the steps that copying v takes.
func length(v starlark.Value) float64 {
	switch v := v.(type) {
	case *tensor: // is shared, not copied
	case starlark.String, starlark.Bytes:
		return float64(starlark.Len(v)) / bytesPerStep
	case starlark.Sequence:
		return float64(v.Len())
	}
	return 0
}

// A survey walks through nested values, no further than the budget could pay for.
type survey struct {
	steps   float64
	tensors bool // whether it met any
	nans    bool // whether it met any among plain numbers
}

func surveyOf(values ...starlark.Value) (s survey) {
	for _, v := range values {
		s.add(v, 0)
	}
	return s
}

func (s *survey) add(v starlark.Value, depth int) {
	if s.steps += length(v); depth > maxCallDepth {
		s.steps = maxSteps
	}
	switch v := v.(type) {
	case *tensor:
		s.tensors = true
	case starlark.Float:
		s.nans = s.nans || isNaN(v)
	case *starlark.Dict:
		s.addEach(starlark.Tuple(v.Keys()), depth)
		for _, value := range v.Entries() {
			s.addEach(starlark.Tuple{value}, depth)
		}
	case *starlark.List, starlark.Tuple:
		s.addEach(v.(starlark.Indexable), depth)
	}
}

func (s *survey) addEach(list starlark.Indexable, depth int) {
	for i := 0; i < list.Len() && s.steps < maxSteps; i++ {
		s.add(list.Index(i), depth+1)
	}
}

// Starlark's own functions and methods, by what they cost if not the size of what they are given.
var (
	constantCost = []string{"append", "bool", "get", "len", "pop", "range", "setdefault", "type", "add"}
	argumentCost = []string{"extend", "update"}
	productCost  = []string{"format", "join", "replace"}
	textSplitter = []string{"split", "rsplit", "splitlines", "elems", "elem_ords", "codepoints", "codepoint_ords"}
)

// callee returns f ready to be called: one of Starlark's own functions then pays for its work.
func (s *Script) callee(f starlark.Value) (starlark.Value, error) {
	if s.thread.CallStackDepth() > maxCallDepth {
		return nil, errRecursion
	}
	b, ok := f.(*starlark.Builtin)
	if !ok || slices.Contains(constantCost, b.Name()) {
		return f, nil
	}
	return &native{b.Name(), func(args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		if err := s.spend(callCost(b, args)); err != nil {
			return nil, err
		}
		return b.CallInternal(s.thread, args, kwargs)
	}}, nil
}

func callCost(b *starlark.Builtin, args starlark.Tuple) float64 {
	given, held := surveyOf(args...).steps, length(b.Receiver())
	switch name := b.Name(); {
	case name == "print":
		return given + stepsPerOp
	case slices.Contains(argumentCost, name):
		return given
	case slices.Contains(productCost, name):
		return given + held*(1+given*bytesPerStep)
	case slices.Contains(textSplitter, name):
		return held * bytesPerStep
	}
	return given + held
}
