package graph

import (
	"errors"
	"fmt"
	"io"
	"strings"
)

// WriteDOT writes the program's expressions in Graphviz's DOT language. Inputs are boxes and outputs
// have a double outline.
func (p *Program) WriteDOT(w io.Writer) error {
	if err := p.check(); err != nil {
		return err
	}
	if w == nil {
		return errors.New("WriteDOT needs a writer")
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", " ", "\r", " ")
	var text strings.Builder
	text.WriteString("digraph program {\n")
	ids := map[*Expr]int{}
	for id, e := range p.order {
		ids[e] = id
		shape := "ellipse"
		if e.isVar() {
			shape = "box"
		}
		fmt.Fprintf(&text, "\tn%d [label=\"%s\\n%v\", shape=%s];\n", id, quote.Replace(e.label()), e.shape, shape)
		for _, a := range e.args {
			fmt.Fprintf(&text, "\tn%d -> n%d;\n", ids[a], id)
		}
	}
	for _, e := range p.outputs {
		fmt.Fprintf(&text, "\tn%d [peripheries=2];\n", ids[e])
	}
	text.WriteString("}\n")
	_, err := io.WriteString(w, text.String())
	return err
}
