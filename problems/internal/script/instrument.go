package script

import (
	"fmt"

	"go.starlark.net/syntax"
)

// The functions that instrumented code calls. No script can spell these names.
const (
	indexHook  = "$index"
	calleeHook = "$callee"
	updateHook = "$update"
)

func operatorHook(op syntax.Token) string { return "$" + op.String() }

// operators are those that go through [Script.binary].
var operators = []syntax.Token{
	syntax.PLUS, syntax.MINUS, syntax.STAR, syntax.SLASH, syntax.SLASHSLASH, syntax.PERCENT, syntax.STARSTAR,
	syntax.AMP, syntax.PIPE, syntax.CIRCUMFLEX, syntax.LTLT, syntax.GTGT,
	syntax.EQL, syntax.NEQ, syntax.LT, syntax.LE, syntax.GT, syntax.GE, syntax.IN, syntax.NOT_IN,
}

// maxNesting keeps the passes over the syntax tree, which recurse, within the stack.
const maxNesting = 20_000

// instrument routes a file's operators, subscripts and calls through hooks. Starlark itself would
// call a tensor unequal to any number, and would let one step allocate gigabytes.
func instrument(file *syntax.File) (err error) {
	depth, line := 0, syntax.Position{}
	targets := map[syntax.Expr]bool{} // what is assigned to, and so must keep its form
	syntax.Walk(file, func(n syntax.Node) bool {
		if n == nil {
			depth--
			return true
		}
		switch n := n.(type) {
		case *syntax.LoadStmt:
			err = syntax.Error{Pos: n.Load, Msg: `a script cannot load code; to read a table, write data = load("file.csv")`}
		case *syntax.AssignStmt:
			markTargets(targets, n.LHS)
			if n.Op != syntax.EQ {
				n.RHS = hook(updateHook, n.OpPos, n.RHS)
			}
		case *syntax.CallExpr:
			if name, ok := n.Fn.(*syntax.Ident); !ok || name.Name[0] != '$' {
				n.Fn = hook(calleeHook, n.Lparen, n.Fn)
			}
			line = n.Lparen
		}
		if depth > maxNesting {
			err = syntax.Error{Pos: line, Msg: fmt.Sprintf("an expression is past the limit of %d levels: vectorise it", maxNesting)}
		}
		if err != nil {
			return false
		}
		for _, e := range operands(n) {
			if !targets[*e] {
				*e = hooked(*e)
			}
		}
		depth++
		return true
	})
	return err
}

func markTargets(targets map[syntax.Expr]bool, e syntax.Expr) {
	targets[e] = true
	switch e.(type) {
	case *syntax.TupleExpr, *syntax.ListExpr, *syntax.ParenExpr:
		for _, part := range operands(e) {
			markTargets(targets, *part)
		}
	}
}

// hooked returns the call that stands for an operator or a subscript, and anything else as it is.
func hooked(e syntax.Expr) syntax.Expr {
	switch e := e.(type) {
	case *syntax.IndexExpr:
		return hook(indexHook, e.Lbrack, e.X, e.Y)
	case *syntax.CallExpr:
		if dot, ok := e.Fn.(*syntax.DotExpr); ok && dot.Name.Name == powerName && len(e.Args) == 1 {
			return hook(operatorHook(syntax.STARSTAR), dot.Dot, dot.X, e.Args[0])
		}
	case *syntax.BinaryExpr:
		if left, ok := e.X.(*syntax.BinaryExpr); ok && isName(left.Y, matmulName) {
			return hook("$"+matmulName, e.OpPos, left.X, e.Y)
		}
		if e.Op != syntax.EQ && e.Op != syntax.AND && e.Op != syntax.OR {
			return hook(operatorHook(e.Op), e.OpPos, e.X, e.Y)
		}
	}
	return e
}

func isName(e syntax.Expr, name string) bool {
	ident, ok := e.(*syntax.Ident)
	return ok && ident.Name == name
}

func hook(name string, at syntax.Position, args ...syntax.Expr) syntax.Expr {
	return &syntax.CallExpr{Fn: &syntax.Ident{NamePos: at, Name: name}, Lparen: at, Args: args, Rparen: at}
}

// operands returns the places where a node holds expressions to evaluate.
func operands(n syntax.Node) (places []*syntax.Expr) {
	var list []syntax.Expr
	switch n := n.(type) {
	case *syntax.AssignStmt:
		places = append(places, &n.RHS)
	case *syntax.ExprStmt:
		places = append(places, &n.X)
	case *syntax.ReturnStmt:
		places = append(places, &n.Result)
	case *syntax.IfStmt:
		places = append(places, &n.Cond)
	case *syntax.WhileStmt:
		places = append(places, &n.Cond)
	case *syntax.ForStmt:
		places = append(places, &n.X)
	case *syntax.ForClause:
		places = append(places, &n.X)
	case *syntax.IfClause:
		places = append(places, &n.Cond)
	case *syntax.Comprehension:
		places = append(places, &n.Body)
	case *syntax.LambdaExpr:
		places = append(places, &n.Body)
	case *syntax.DictEntry:
		places = append(places, &n.Key, &n.Value)
	case *syntax.CondExpr:
		places = append(places, &n.Cond, &n.True, &n.False)
	case *syntax.ParenExpr:
		places = append(places, &n.X)
	case *syntax.DotExpr:
		places = append(places, &n.X)
	case *syntax.UnaryExpr:
		places = append(places, &n.X)
	case *syntax.BinaryExpr:
		places = append(places, &n.X, &n.Y)
	case *syntax.IndexExpr:
		places = append(places, &n.X, &n.Y)
	case *syntax.CallExpr:
		list = n.Args
	case *syntax.ListExpr:
		list = n.List
	case *syntax.TupleExpr:
		list = n.List
	}
	for i := range list {
		places = append(places, &list[i])
	}
	return places
}
