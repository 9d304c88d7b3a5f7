package script

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// habits pairs what a user of Python may write, in a faulty line or its message, with what to write here.
var habits = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile(`\bimport\b|undefined: (np|jnp|numpy|math|scipy)\b`), "there are no imports or prefixes: write exp(x), not np.exp(x)"},
	{regexp.MustCompile(`(\*\*|@)=`), "write a = a ** b, or a = a @ b"},
	{regexp.MustCompile(`\bis\b`), "write == or != in place of is"},
	{regexp.MustCompile(`got for, want`), "put a generator in brackets: sum([… for …])"},
	{regexp.MustCompile(`(?m)^\s*load\(`), `to read a table, write data = load("file.csv")`},
	{regexp.MustCompile(`\bf["']`), `there are no f-strings: write "%s" % value`},
}

// explainSyntax gives an error of the parser or resolver as file:line, with advice if there is some.
func explainSyntax(err error, source string) error {
	var fault syntax.Error
	var faults resolve.ErrorList
	if errors.As(err, &faults) {
		fault = syntax.Error(faults[0])
	} else if !errors.As(err, &fault) {
		return err
	}
	evidence := fault.Msg
	if lines := strings.Split(source, "\n"); 0 < fault.Pos.Line && int(fault.Pos.Line) <= len(lines) {
		code, _, _ := strings.Cut(lines[fault.Pos.Line-1], "#")
		evidence += "\n" + code
	}
	for _, habit := range habits {
		if habit.pattern.MatchString(evidence) && !strings.Contains(fault.Msg, habit.advice) {
			fault.Msg += "; " + habit.advice
			break
		}
	}
	return fmt.Errorf("%s:%d: %s", fault.Pos.Filename(), fault.Pos.Line, fault.Msg)
}

// explain gives an error of the interpreter as file:line, with the line that led there from the
// top level or the outermost function.
func (s *Script) explain(err error) error {
	var stack starlark.CallStack
	for failure := new(starlark.EvalError); errors.As(err, &failure); {
		stack, err = failure.CallStack, failure.Unwrap()
	}
	var lines []int32
	for _, frame := range stack {
		if frame.Pos.Line > 0 {
			lines = append(lines, frame.Pos.Line)
		}
	}
	if err == nil {
		return nil
	}
	placed := strings.HasPrefix(err.Error(), s.source.File+":")
	switch last := len(lines) - 1; {
	case !placed && last < 0:
		return fmt.Errorf("%s: %w", s.source.File, err)
	case !placed:
		err = fmt.Errorf("%s:%d: %w", s.source.File, lines[last], err)
	}
	if len(lines) > 1 && lines[0] != lines[len(lines)-1] {
		err = fmt.Errorf("%w (reached from line %d)", err, lines[0])
	}
	return err
}

// site returns the file and line that the script has reached.
func (s *Script) site() string {
	for depth := range s.thread.CallStackDepth() {
		if line := s.thread.CallFrame(depth).Pos.Line; line > 0 {
			return fmt.Sprintf("%s:%d", s.source.File, line)
		}
	}
	return s.source.File
}

// abort ends the run with err, from a place where Starlark takes no error.
func (s *Script) abort(err error) {
	if s.fault == nil {
		s.fault = fmt.Errorf("%s: %w", s.site(), err)
		s.thread.Cancel(err.Error())
	}
}
