package script

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// override makes each top-level assignment that the source overrides take a predeclared value.
// All that the script derives from the name then follows it.
func (s *Script) override(file *syntax.File, predeclared starlark.StringDict) error {
	for _, text := range s.source.Overrides {
		name, value, _ := strings.Cut(text, "=")
		name = strings.TrimSpace(name)
		assignment, err := soleAssignment(file, name)
		if err == nil {
			predeclared["$set "+name], err = s.evaluate(strings.TrimSpace(value), predeclared)
		}
		if err != nil {
			return fmt.Errorf("%s: cannot set %.80s: %w", s.source.File, text, err)
		}
		assignment.RHS = &syntax.Ident{NamePos: assignment.OpPos, Name: "$set " + name}
	}
	return nil
}

func (s *Script) evaluate(expression string, predeclared starlark.StringDict) (starlark.Value, error) {
	file, err := parse("the value", "value = "+expression)
	if err == nil && len(file.Stmts) == 1 {
		if globals, err := s.execute(file, predeclared); err == nil {
			return globals["value"], nil
		}
	}
	return nil, errors.New(`write name=value, with a value such as 0.1, [1, 2], True or "text"`)
}

// soleAssignment returns the statement name = …, if nothing else at the top level binds the name.
func soleAssignment(file *syntax.File, name string) (*syntax.AssignStmt, error) {
	bindings := slices.DeleteFunc(boundNames(file.Stmts), func(id *syntax.Ident) bool { return id.Name != name })
	if len(bindings) > 1 {
		return nil, fmt.Errorf("lines %d and %d both assign to it", bindings[0].NamePos.Line, bindings[1].NamePos.Line)
	}
	var names []string
	for _, stmt := range file.Stmts {
		if assignment, ok := stmt.(*syntax.AssignStmt); ok && assignment.Op == syntax.EQ {
			if isName(assignment.LHS, name) {
				return assignment, nil
			} else if id, ok := assignment.LHS.(*syntax.Ident); ok {
				names = append(names, id.Name)
			}
		}
	}
	return nil, fmt.Errorf("the script has no top-level line \"%.40s = …\"; it has such lines for: %.200s", name, strings.Join(names, ", "))
}

// boundNames returns, in order, each name that the statements bind outside functions.
func boundNames(stmts []syntax.Stmt) (names []*syntax.Ident) {
	var bind func(target syntax.Expr)
	bind = func(target syntax.Expr) {
		switch target := target.(type) {
		case *syntax.Ident:
			names = append(names, target)
		case *syntax.TupleExpr, *syntax.ListExpr, *syntax.ParenExpr:
			for _, part := range operands(target) {
				bind(*part)
			}
		}
	}
	for _, stmt := range stmts {
		syntax.Walk(stmt, func(n syntax.Node) bool {
			switch n := n.(type) {
			case *syntax.DefStmt:
				bind(n.Name)
			case *syntax.AssignStmt:
				bind(n.LHS)
			case *syntax.ForStmt:
				bind(n.Vars)
				return true
			case *syntax.IfStmt, *syntax.WhileStmt:
				return true
			}
			return false
		})
	}
	return names
}
