package table

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// maxWordColumns bounds the columns of notes in a table. Each keeps an error,
// so a long line of words must not be taken for as many columns.
const maxWordColumns = 16

// textLayout is what a text table has beside its numbers.
type textLayout struct {
	file        string   // for warnings
	lines       []int32  // by row
	digits      []digits // by column
	skippedLine int      // the line of the first blank row that could be one of missing values, or 0
	header      []string // nil if there is none
	comment     []string // the words of the comment just above the rows, where np.savetxt puts a header
	// numbered says that the first row reads 0, 1, 2, …, as the header that pandas makes up does.
	numbered bool
	// fractional says that no cell after the first row is written as an integer.
	fractional bool
	// words holds the named columns that have text instead of numbers, each with
	// the error to give if the table cannot do without it.
	words map[int]error
}

// textDecoder gathers records into a matrix.
type textDecoder struct {
	*records
	layout           textLayout
	numbers          numberParser
	data             []float64
	width, firstLine int
	rawHeader        string
}

func decodeText(data []byte, file string) (Table, error) {
	r, err := newRecords(data, file, false)
	if err != nil {
		return Table{}, err
	}
	d := textDecoder{records: r, layout: textLayout{file: file, fractional: true, words: map[int]error{}}, data: make([]float64, 0, r.maxCells)}
	for r.next() {
		r.err = d.addRecord()
	}
	if r.err != nil {
		return Table{}, r.err
	}
	if len(d.data) == 0 {
		return Table{}, errors.New("the file holds no numbers")
	}
	layout := d.layout
	layout.skippedLine = r.emptyRow
	if lastRow := int(layout.lines[len(layout.lines)-1]); d.width == 1 && r.blankLine < lastRow {
		layout.skippedLine = cmp.Or(layout.skippedLine, r.blankLine) // This is how a spreadsheet saves an empty cell of one column.
	}
	if n := len(r.comments); n > 0 {
		layout.comment = strings.FieldsFunc(strings.Clone(r.comments[n-1]), func(c rune) bool {
			return c == rune(r.separator) || c == ',' || c == '\t'
		})
	}
	return Table{[]int{len(layout.lines), d.width}, d.data, &layout}, nil
}

// addRecord takes the present record as the header, if it is the first and looks like one,
// and otherwise as a row.
func (d *textDecoder) addRecord() error {
	layout := &d.layout
	if d.width == 0 {
		d.width, d.firstLine = len(d.cells), d.line
		if isHeader(d.cells) {
			d.rawHeader = d.raw
			d.setHeader(d.cells)
			return nil
		}
		layout.numbered = countsFromZero(d.cells)
	}
	if len(d.data) == 0 {
		if layout.header != nil && len(d.cells) != d.width {
			d.splitHeaderAgain()
		}
		layout.digits = make([]digits, d.width)
	}
	if len(d.cells) == 1 && d.cells[0] == "" {
		return d.errorf("the row is empty; write its numbers, or delete it")
	}
	// Notes at the end of a row may be left out.
	for len(d.cells) < d.width && layout.words[len(d.cells)] != nil {
		d.cells = append(d.cells, "")
	}
	if len(d.cells) != d.width {
		return d.errorf("the row's length is %d, but that of line %d is %d; "+
			"fill every cell, write decimal points, and start a title or note with #", len(d.cells), d.firstLine, d.width)
	}
	if len(d.data)+d.width > MaxNumbers {
		return errTooManyNumbers
	}
	for column, cell := range d.cells {
		if err := d.addCell(column, cell); err != nil {
			return err
		}
	}
	layout.lines = append(layout.lines, int32(d.line))
	return nil
}

func (d *textDecoder) setHeader(names []string) {
	d.width, d.layout.header = len(names), nil
	for _, name := range names {
		d.layout.header = append(d.layout.header, strings.Clone(name)) // So that the text can be freed.
	}
}

// splitHeaderAgain fits the header to the first row, where a blank or a # was part of a
// name: "body mass" over one column, or "Run #1,Run #2" over two.
func (d *textDecoder) splitHeaderAgain() {
	if len(d.cells) == 1 && d.separator == ' ' {
		d.setHeader([]string{strings.Join(d.layout.header, " ")})
	} else if names, err := split(nil, d.rawHeader, d.separator); err == nil && len(names) == len(d.cells) {
		d.setHeader(names)
	}
}

// addCell parses one cell. A word in the first row under a header makes its column one of notes,
// whose cells are stored as zeros until the header is applied.
func (d *textDecoder) addCell(column int, cell string) error {
	layout := &d.layout
	if _, isWords := layout.words[column]; isWords {
		d.data = append(d.data, 0)
		return nil
	}
	v, err := d.numbers.parse(cell)
	if err != nil {
		if d.line == d.firstLine && isName(cell) {
			return d.errorf("column %d: %w; if the line is a header, start it with #", column+1, err)
		}
		err = d.errorf("column %d: %w", column+1, err)
		mayBeNotes := layout.header != nil && len(layout.lines) == 0 && wordFirst.MatchString(cell)
		if !mayBeNotes || len(layout.words) == maxWordColumns {
			return err
		}
		layout.words[column] = err
	}
	d.data = append(d.data, v)
	if !layout.numbered || d.line != d.firstLine {
		layout.digits[column] = layout.digits[column].merge(digitsOf(cell))
	}
	layout.fractional = layout.fractional && (d.line == d.firstLine || strings.ContainsAny(cell, ".,eE"))
	return nil
}

var (
	thousands = regexp.MustCompile(`^[+-]?[1-9]\d{0,2},\d{3}$`)
	booleans  = map[string]float64{"false": 0, "true": 1}
)

// numberParser reads cells, and requires one decimal mark throughout a file.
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
