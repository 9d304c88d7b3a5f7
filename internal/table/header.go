package table

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

var (
	// A byte that is not UTF-8 counts as a letter: it is one of some older encoding.
	wordFirst        = regexp.MustCompile(`^[\pL_\x{FFFD}]`)
	wordBeforeDigits = regexp.MustCompile(`^\D*[\pL_\x{FFFD}]`)
	// valueWords are how programs write a value, or the lack of one, in letters.
	valueWords = []string{"nan", "inf", "infinity", "true", "false", "na", "null", "none"}
	// indexNames head a column that only numbers the rows.
	indexNames = []string{"", "unnamed0", "index", "idx", "id", "row", "state", "agent", "node"}
)

// fold drops what makes no difference to a column's name: case, spaces and
// punctuation other than the prime of s'.
func fold(name string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsLetter(c) || unicode.IsDigit(c) || c == unicode.ReplacementChar || c == '\'' {
			return unicode.ToLower(c)
		}
		return -1
	}, name)
}

// isHeader reports whether a first row names the columns: it has a name and no number.
// A row that mixes the two is data with a mistake, unless pandas numbered it.
func isHeader(cells []string) bool {
	if len(cells) > 1 && slices.Contains(indexNames, fold(cells[0])) && countsFromZero(cells[1:]) {
		return true
	}
	if len(cells) == 1 && !wordBeforeDigits.MatchString(cells[0]) {
		return false // Alone, "1O" or "5kg" is likelier a number gone wrong than a name like "1st".
	}
	return slices.ContainsFunc(cells, isName) && !slices.ContainsFunc(cells, isNumeral)
}

// isName reports whether a cell has letters that do not spell a value.
func isName(cell string) bool {
	hasLetters := wordBeforeDigits.MatchString(cell) || strings.ContainsFunc(cell, unicode.IsLetter)
	isValue := slices.Contains(valueWords, fold(cell)) && cell != "Na" // Sodium is no missing value.
	isError := strings.HasPrefix(cell, "Err:") || errorValue.MatchString(cell) || certainError.MatchString(cell)
	return hasLetters && !isValue && !isError
}

// isNumeral reports whether a cell is a number in digits, with either decimal mark.
func isNumeral(cell string) bool {
	_, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	return !errors.Is(err, strconv.ErrSyntax) && strings.ContainsFunc(cell, unicode.IsDigit)
}

// countsFromZero reports whether the cells are spelled 0, 1, 2, ….
func countsFromZero(cells []string) bool {
	for i, cell := range cells {
		if cell != strconv.Itoa(i) {
			return false
		}
	}
	return true
}

// applyHeader drops what pandas adds to a table of text, and puts named
// columns in the order of the last axis.
func (t Table) applyHeader(axes []Axis) (Table, error) {
	var columns []string
	if len(axes) > 0 {
		columns = axes[len(axes)-1].Columns
	}
	anyRowCount := len(axes) == 0 || axes[0].Size == 0 // otherwise a lost row shows as a wrong shape
	if t.text.skippedLine > 0 && anyRowCount {
		warn(t.text.file, t.text.skippedLine, warnEmptyRow)
	}
	header := t.text.header
	if header == nil {
		// np.savetxt writes a header as a comment. A comment may say anything,
		// so it counts only if it names every column.
		if order, err := columnOrder(t.text.comment, columns); order != nil && err == nil && len(order) == t.Shape[1] {
			return t.pick(0, order), nil
		}
		return t.dropNumberedRow(axes)
	}
	keep, err := t.dataColumns(columns)
	if err != nil {
		return Table{}, err
	}
	names := make([]string, len(keep))
	for i, column := range keep {
		names[i] = header[column]
	}
	order, err := columnOrder(names, columns)
	if words := t.text.words; order == nil && len(words) > 0 {
		err = words[slices.Min(slices.Collect(maps.Keys(words)))]
	}
	if err != nil {
		return Table{}, err
	}
	if order == nil {
		return t.pick(0, keep), nil
	}
	for i, at := range order {
		order[i] = keep[at]
	}
	return t.pick(0, order), nil
}

// dataColumns leaves out the columns of words, and one that numbers the rows.
func (t Table) dataColumns(columns []string) ([]int, error) {
	keep := slices.DeleteFunc(count(t.Shape[1]), func(column int) bool { return t.text.words[column] != nil })
	name := fold(t.text.header[0])
	besideOthers := len(keep) >= 2 && keep[0] == 0
	namedAsIndex := slices.Contains(indexNames, name) && findColumn(columns, name) < 0
	switch {
	case !besideOthers || !namedAsIndex: // the first column is no index
	case t.firstColumnCounts():
		keep = keep[1:]
	case t.text.header[0] == "" || name == "unnamed0":
		return nil, errors.New("the first column has no name and does not number the rows in order; sort the rows, or save with index=False")
	}
	return keep, nil
}

// dropNumberedRow decides whether a first row of 0, 1, 2, … is pandas' header.
// The size expected settles it. Without one, only the author can say: the row is
// refused above rows that are all written as fractions, and is otherwise data, with a warning.
func (t Table) dropNumberedRow(axes []Axis) (Table, error) {
	rows, width := t.Shape[0], t.Shape[1]
	if !t.text.numbered || rows == 1 {
		return t, nil
	}
	restFitsVector := len(axes) == 1 && axes[0].Size == (rows-1)*width
	restFitsMatrix := len(axes) == 2 && axes[0].Size == rows-1
	switch {
	case restFitsVector || restFitsMatrix:
		return t.pick(1, count(width)), nil
	case len(axes) > 0 && axes[0].Size > 0:
		return t, nil
	case t.text.fractional:
		return Table{}, fmt.Errorf("%s may be data or the column numbers that pandas writes; "+
			"save with header=False, or write its 0 as 0.0 if it is data", t.where(0))
	}
	warn(t.text.file, int(t.text.lines[0]), warnNumberedRow)
	return t, nil
}

// firstColumnCounts reports whether the first column numbers the rows, from 0 or from 1.
func (t Table) firstColumnCounts() bool {
	first := t.Data[0]
	for row := range t.Shape[0] {
		if t.Data[row*t.Shape[1]] != first+float64(row) {
			return false
		}
	}
	return first == 0 || first == 1
}

// columnOrder returns where the header has each of the columns. It returns nil, which means the
// usual order, if the header has another length, or names only some columns and has those in their
// usual places. It is an error to name only some and move one.
func columnOrder(header, columns []string) ([]int, error) {
	if len(columns) == 0 || len(header) != len(columns) {
		return nil, nil
	}
	order, moved := slices.Repeat([]int{-1}, len(columns)), false
	for at, name := range header {
		if i := findColumn(columns, fold(name)); i >= 0 {
			order[i], moved = at, moved || i != at
		}
	}
	switch {
	case !slices.Contains(order, -1):
		return order, nil
	case moved:
		return nil, fmt.Errorf("the header %.40q leaves the order of the columns unclear; name them %s", header, listColumns(columns))
	}
	return nil, nil
}

func findColumn(columns []string, name string) int {
	return slices.IndexFunc(columns, func(synonyms string) bool { return slices.Contains(strings.Split(synonyms, "|"), name) })
}

func listColumns(columns []string) string {
	names := make([]string, len(columns))
	for i, synonyms := range columns {
		names[i], _, _ = strings.Cut(synonyms, "|")
	}
	return strings.Join(names, ", ")
}

// pick returns the given columns of a text table, from the given row on.
func (t Table) pick(firstRow int, columns []int) Table {
	rows, width := t.Shape[0]-firstRow, t.Shape[1]
	data := make([]float64, 0, rows*len(columns))
	for row := range slices.Chunk(t.Data[firstRow*width:], width) {
		for _, c := range columns {
			data = append(data, row[c])
		}
	}
	layout := &textLayout{file: t.text.file, lines: t.text.lines[firstRow:]}
	for _, c := range columns {
		layout.digits = append(layout.digits, t.text.digits[c])
	}
	return Table{[]int{rows, len(columns)}, data, layout}
}

// count returns 0, 1, …, n−1.
func count(n int) []int {
	s := make([]int, n)
	for i := range s {
		s[i] = i
	}
	return s
}
