package script

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The names that stand for syntax which Starlark lacks.
const (
	powerName    = "_power_"
	matmulName   = "_matmul_"
	sliceName    = "_slice_"
	ellipsisName = "_ellipsis_"
)

// lexeme matches blank space, in its first group, or one token.
var lexeme = regexp.MustCompile(`(?s)^(?:([ \t]+|#[^\n]*|\\\n)` +
	`|[rb]{0,2}(?:"""(?:\\.|.)*?"""|'''(?:\\.|.)*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')` +
	`|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\w*|[\pL_][\pL\pN_]*|\.\.\.|\*\*=?|.)`)

var keywords = strings.Fields("and break continue def elif else for if in lambda not or pass return while")

// A token is a piece of source, and what is written in its place.
type token struct {
	gap, text string // the space and comments before it, and the token as given
	written   string
	last      int // the bracket that closes it, or else itself
}

type tokens []token

// respell rewrites NumPy's syntax into what Starlark can parse, and keeps every token on its line:
//
//	a ** b      a ._power_(b)
//	a @ b       a % _matmul_ % b
//	x[1:, ...]  x[_slice_(1, None), _ellipsis_]
//	y = load(f) y = loadtxt(f)
//
// The first two parse with Python's precedence, and [instrument] turns them into calls.
func respell(source string) string {
	ts := tokenize(source)
	for i, t := range ts {
		switch binary := i > 0 && ts[i-1].endsOperand(); {
		case t.text == "**" && binary:
			ts[i].written = " ." + powerName + "("
			ts[ts.exponentEnd(i+1)].written += ")"
		case t.text == "@" && binary:
			ts[i].written = "% " + matmulName + " %"
		case t.text == "[" && binary:
			ts.respellSlices(i)
		case t.text == "...":
			ts[i].written = strings.Replace(t.written, "...", " "+ellipsisName+" ", 1)
		case t.text == "load" && i > 0 && ts[i-1].text != "\n" && ts.textAt(i+1) == "(":
			ts[i].written = strings.Replace(t.written, "load", "loadtxt", 1)
		}
	}
	var out strings.Builder
	for _, t := range ts {
		out.WriteString(t.gap + t.written)
	}
	return out.String()
}

// tokenize splits source, and ends it with a new line. Within brackets a new line is blank space.
func tokenize(source string) (ts tokens) {
	var open []int
	source += "\n"
	gap := 0
	for at := 0; at < len(source); {
		match := lexeme.FindStringSubmatchIndex(source[at:])
		text := source[at : at+match[1]]
		if at += len(text); at < len(source) && (match[2] >= 0 || text == "\n" && len(open) > 0) {
			continue
		}
		switch text {
		case "(", "[", "{":
			open = append(open, len(ts))
		case ")", "]", "}":
			if len(open) > 0 {
				ts[open[len(open)-1]].last, open = len(ts), open[:len(open)-1]
			}
		}
		ts, gap = append(ts, token{source[gap : at-len(text)], text, text, len(ts)}), at
	}
	return ts
}

func (ts tokens) textAt(i int) string {
	if i < len(ts) {
		return ts[i].text
	}
	return ""
}

func (t token) endsOperand() bool {
	r, _ := utf8.DecodeLastRuneInString(t.text)
	return strings.ContainsRune(`)]}"'_`, r) || unicode.IsDigit(r) || r == '.' && len(t.text) > 1 ||
		unicode.IsLetter(r) && !slices.Contains(keywords, t.text)
}

// exponentEnd returns the last token of the exponent that begins at i.
func (ts tokens) exponentEnd(i int) int {
	for operand := true; i < len(ts); {
		switch text := ts[i].text; {
		case operand && (text == "-" || text == "+" || text == "~"):
		case operand, text == "(", text == "[":
			i, operand = ts[i].last, false
		case text == ".", text == "**":
			operand = true
		default:
			return i - 1
		}
		i++
	}
	return len(ts) - 1
}

// respellSlices turns each slice in the subscript that opens at the given token into a call.
func (ts tokens) respellSlices(open int) {
	opener, inSlice := open, false // the bracket or comma before this entry of the subscript
	for i := open + 1; i <= ts[open].last; i = ts[i].last + 1 {
		omitted := ""
		if i-1 == opener || ts[i-1].text == ":" {
			omitted = "None"
		}
		switch {
		case ts[i].text == ":":
			if !inSlice {
				ts[opener].written += sliceName + "("
			}
			ts[i].written, inSlice = omitted+",", true
		case ts[i].text == "," || i == ts[open].last:
			if inSlice {
				ts[i].written = omitted + ")" + ts[i].written
			}
			opener, inSlice = i, false
		}
	}
}
