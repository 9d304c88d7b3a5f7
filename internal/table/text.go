package table

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// textLayout is what a text table has beside its numbers.
type textLayout struct {
	lines   []int32  // by row
	header  []string // nil if there is none
	comment []string // the words of the comment just above the rows, where np.savetxt puts a header
	// numbered says that the first row reads 0, 1, 2, …, as the header that pandas makes up does.
	numbered bool
	// fractional says that no cell after the first row is written as an integer.
	fractional bool
}

func decodeText(data []byte) (Table, error) {
	r, err := newRecords(data, false)
	if err != nil {
		return Table{}, err
	}
	layout := &textLayout{fractional: true}
	t := Table{Data: make([]float64, 0, r.maxCells), text: layout}
	var numbers numberParser
	width, firstLine := 0, 0
	for r.next() {
		if width == 0 {
			width, firstLine = len(r.cells), r.line
			if isHeader(r.cells) {
				layout.header = slices.Clone(r.cells)
				continue
			}
			layout.numbered = countsFromZero(r.cells)
		}
		if len(t.Data) == 0 && len(r.cells) == 1 && r.separator == ' ' && layout.header != nil {
			width, layout.header = 1, []string{strings.Join(layout.header, " ")}
		}
		if len(r.cells) != width {
			return Table{}, r.errorf("there are %d cells, but line %d has %d; rows must be equally long, "+
				"with decimal points, and a title or note must start with #", len(r.cells), firstLine, width)
		}
		for column, cell := range r.cells {
			v, err := numbers.parse(cell)
			if err != nil {
				return Table{}, r.errorf("column %d: %w", column+1, err)
			}
			t.Data = append(t.Data, v)
			layout.fractional = layout.fractional && (r.line == firstLine || strings.ContainsAny(cell, ".,eE"))
		}
		layout.lines = append(layout.lines, int32(r.line))
	}
	if r.err != nil {
		return Table{}, r.err
	}
	if len(t.Data) == 0 {
		return Table{}, errors.New("the file holds no numbers")
	}
	if n := len(r.comments); n > 0 {
		layout.comment = strings.FieldsFunc(r.comments[n-1], func(c rune) bool {
			return c == rune(r.separator) || c == ',' || c == '\t'
		})
	}
	t.Shape = []int{len(layout.lines), width}
	return t, nil
}

var (
	thousands = regexp.MustCompile(`^[+-]?[1-9]\d{0,2},\d{3}$`)
	booleans  = map[string]float64{"false": 0, "true": 1}
)

// numberParser reads cells, and holds a file to one decimal mark.
type numberParser struct {
	point, comma string // a cell that had each
}

func (p *numberParser) parse(cell string) (float64, error) {
	if v, err := strconv.ParseFloat(cell, 64); err == nil {
		if p.point == "" && strings.Contains(cell, ".") {
			p.point = cell
		}
		return v, p.checkMarks()
	}
	if v, ok := booleans[strings.ToLower(cell)]; ok {
		return v, nil
	}
	v, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	switch {
	case cell == "":
		return 0, errors.New("the cell is empty; write a number, 0 if that is meant")
	case errors.Is(err, strconv.ErrRange):
		return 0, fmt.Errorf("%.40q is too large a number", cell)
	case err != nil && len(strings.Fields(cell)) > 1:
		return 0, fmt.Errorf("%.40q is not one number; use one separator throughout, decimal points and no units", cell)
	case err != nil:
		return 0, fmt.Errorf("%.40q is not a number", cell)
	case p.comma == "" && thousands.MatchString(cell):
		return 0, fmt.Errorf("the comma in %q may mark decimals or thousands; write decimal points and no thousands", cell)
	}
	p.comma = cell
	return v, p.checkMarks()
}

func (p *numberParser) checkMarks() error {
	if p.point != "" && p.comma != "" {
		return fmt.Errorf("%.40q has a decimal comma but %.40q has a point; write decimal points and no thousands", p.comma, p.point)
	}
	return nil
}
