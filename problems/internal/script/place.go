package script

// This file tells each expression where in the script it was written, with its text and its name, so
// that a diagnosis can quote them.

import (
	"strings"

	"go.starlark.net/syntax"

	"github.com/gradus-go/gradus/graph"
)

// A spot is the line and column at which the interpreter stands while it does an operation.
type spot struct{ line, column int32 }

func spotOf(p syntax.Position) spot { return spot{p.Line, p.Col} }

// places makes one graph.Place for each operation and chain of calls that leads to it.
type places struct {
	file       string
	operations map[spot]syntax.Expr
	names      map[spot]syntax.Expr // what the result is assigned to
	returned   map[spot]bool
	made       map[calledSpot]*graph.Place
}

type calledSpot struct {
	spot
	caller *graph.Place
}

// newPlaces indexes the operations of an instrumented file.
func newPlaces(name string, file *syntax.File) places {
	p := places{name, map[spot]syntax.Expr{}, map[spot]syntax.Expr{}, map[spot]bool{}, map[calledSpot]*graph.Place{}}
	syntax.Walk(file, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.AssignStmt:
			p.addAssignment(n)
		case *syntax.ReturnStmt:
			at, ok := operationAt(n.Result)
			p.returned[at] = ok
		case *syntax.LambdaExpr:
			at, ok := operationAt(n.Body)
			p.returned[at] = ok
		case *syntax.CallExpr, *syntax.UnaryExpr, *syntax.DotExpr:
			if at, _ := operationAt(n); p.operations[at] == nil { // a hook shares the spot of its parent
				p.operations[at] = n.(syntax.Expr)
			}
		}
		return true
	})
	return p
}

func operationAt(n syntax.Node) (spot, bool) {
	switch n := n.(type) {
	case *syntax.ParenExpr:
		return operationAt(n.X)
	case *syntax.CallExpr:
		return spotOf(n.Lparen), true
	case *syntax.UnaryExpr:
		return spotOf(n.OpPos), true
	case *syntax.DotExpr:
		return spotOf(n.Dot), true
	}
	return spot{}, false
}

func (p places) addAssignment(a *syntax.AssignStmt) {
	if a.Op != syntax.EQ {
		operator := "$" + strings.TrimSuffix(a.Op.String(), "=")
		p.operations[spotOf(a.OpPos)], p.names[spotOf(a.OpPos)] = hook(operator, a.OpPos, a.LHS, a.RHS), a.LHS
		return
	}
	targets, values := []syntax.Expr{a.LHS}, []syntax.Expr{a.RHS}
	if left, several := a.LHS.(*syntax.TupleExpr); several {
		right, ok := a.RHS.(*syntax.TupleExpr)
		if !ok || len(right.List) != len(left.List) {
			return
		}
		targets, values = left.List, right.List
	}
	for i, value := range values {
		if at, ok := operationAt(value); ok {
			p.names[at] = targets[i]
		}
	}
}

// maxCallers is how many of the calls that lead to an operation are kept.
const maxCallers = 12

// place returns the operation that the script has reached.
func (s *Script) place() (place *graph.Place) {
	for depth := min(s.thread.CallStackDepth(), maxCallers) - 1; depth >= 0; depth-- {
		if at := s.thread.CallFrame(depth).Pos; at.Line > 0 {
			place = s.places.at(calledSpot{spotOf(at), place})
		}
	}
	return place
}

func (p places) at(at calledSpot) *graph.Place {
	if place := p.made[at]; place != nil {
		return place
	}
	operation := p.operations[at.spot]
	place := &graph.Place{
		File: p.file, Line: int(at.line), Column: int(at.column),
		Text: quote(operation), Name: quote(p.names[at.spot]), Returned: p.returned[at.spot], Caller: at.caller,
	}
	if call, ok := operation.(*syntax.CallExpr); ok && operatorOf(call) != "" {
		place.Operands = []string{quote(call.Args[0]), quote(call.Args[1])}
	}
	p.made[at] = place
	return place
}

// operatorOf returns the binary operator that a call stands for, if it is the hook of one.
func operatorOf(call *syntax.CallExpr) string {
	name, ok := call.Fn.(*syntax.Ident)
	switch {
	case !ok || name.Name[0] != '$' || len(call.Args) != 2 || name.Name == indexHook:
		return ""
	case name.Name == "$"+matmulName:
		return "@"
	}
	return name.Name[1:]
}

// quote returns an expression as its author wrote it, in backquotes. A long one loses its innermost parts.
func quote(e syntax.Expr) string {
	const longest, deepest = 60, 7
	if e == nil {
		return ""
	}
	for depth := deepest; ; depth-- {
		if text := spell(e, depth); len(text) <= longest || depth == 1 {
			return "`" + text + "`"
		}
	}
}

// spell undoes [respell] and [instrument], down to a depth.
func spell(e syntax.Expr, depth int) string {
	switch e := e.(type) {
	case *syntax.Ident:
		return strings.Replace(e.Name, ellipsisName, "...", 1)
	case *syntax.Literal:
		return e.Raw
	case *syntax.ParenExpr:
		return "(" + spell(e.X, depth) + ")"
	}
	if depth == 0 {
		return "…"
	}
	switch e := e.(type) {
	case *syntax.CallExpr:
		return spellCall(e, depth)
	case *syntax.UnaryExpr:
		return e.Op.String() + spell(e.X, depth-1)
	case *syntax.DotExpr:
		return spell(e.X, depth-1) + "." + e.Name.Name
	case *syntax.IndexExpr:
		return spell(e.X, depth-1) + "[" + spell(e.Y, depth-1) + "]"
	case *syntax.BinaryExpr:
		if e.Op == syntax.EQ { // a keyword argument
			return spell(e.X, depth) + "=" + spell(e.Y, depth)
		}
	case *syntax.TupleExpr:
		return spellList(e.List, ", ", depth-1)
	case *syntax.ListExpr:
		return "[" + spellList(e.List, ", ", depth-1) + "]"
	}
	return "…"
}

func spellCall(call *syntax.CallExpr, depth int) string {
	switch operator := operatorOf(call); {
	case operator == "**":
		return spellList(call.Args, operator, depth-1)
	case operator != "":
		return spellList(call.Args, " "+operator+" ", depth-1)
	case isName(call.Fn, calleeHook), isName(call.Fn, updateHook):
		return spell(call.Args[0], depth)
	case isName(call.Fn, indexHook):
		return spell(call.Args[0], depth-1) + "[" + spell(call.Args[1], depth-1) + "]"
	}
	function := spell(call.Fn, depth)
	if function == sliceName {
		return strings.ReplaceAll(spellList(call.Args, ":", depth), "None", "")
	}
	return function + "(" + spellList(call.Args, ", ", depth-1) + ")"
}

func spellList(list []syntax.Expr, separator string, depth int) string {
	const most = 4
	var texts []string
	for _, e := range list[:min(len(list), most)] {
		texts = append(texts, spell(e, depth))
	}
	if len(list) > most {
		texts = append(texts, "…")
	}
	return strings.Join(texts, separator)
}
