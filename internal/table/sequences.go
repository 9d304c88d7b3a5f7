package table

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gradus-go/gradus/internal/limit"
)

var (
	// labelNames head a first column that says which sequence a row is.
	labelNames = []string{"", "unnamed0", "index", "id", "name", "sequence", "sequenceid", "seq", "run", "episode", "trial", "agent"}
	// nonObservationNames head a column that shows the file not to be one sequence a row.
	nonObservationNames = []string{"t", "time", "timestamp", "step", "type", "label", "length"}
)

// missing is the symbol of an observation that was not made.
const missing = -1

// Sequence is one logged run of observations.
type Sequence struct {
	Symbols []int // −1 where an observation is missing
	Line    int   // in a text file; the row, counted from 1, in a NumPy file
}

// ReadSequences returns the sequences in a file, one a row, of any lengths.
// A short row may be padded with empty cells, NaN, NA or −1. Before the last
// symbol of a row, NaN, NA and −1 are missing observations.
//
// Cells are numbers below symbols or, if names is not nil, the symbols' names,
// with 0 standing for the first unless it is a name itself. Where names are
// digits, a file may be valid both ways with different meanings. It is then
// refused, unless a comment above the rows says "# names" or "# numbers".
func ReadSequences(fsys fs.FS, name string, symbols int, names []string) ([]Sequence, error) {
	file, array := splitArrayName(name)
	data, err := ReadBytes(fsys, file, MaxFileSize)
	if err != nil {
		return nil, err
	}
	var sequences []Sequence
	if isNumPy(data) {
		sequences, err = binarySequences(data, file, array, symbols)
	} else {
		sequences, err = textSequences(data, file, symbols, names)
	}
	if err == nil && len(sequences) == 0 {
		err = errors.New("the file holds no sequences; write one a line")
	}
	return sequences, inFile(name, err)
}

func binarySequences(data []byte, file, array string, symbols int) ([]Sequence, error) {
	t, err := decode(data, file, array)
	if err != nil || len(t.Data) == 0 {
		return nil, err
	}
	if len(t.Shape) == 1 {
		t.Shape = []int{1, t.Shape[0]}
	}
	if t, err = t.Fit(Axis{Name: "sequence"}, Axis{Name: "observation"}); err != nil {
		return nil, err
	}
	if err := checkSequenceMemory(len(t.Data), t.Shape[0]); err != nil {
		return nil, err
	}
	var sequences []Sequence
	for row := range slices.Chunk(t.Data, t.Shape[1]) {
		for len(row) > 1 && isPadding(row[len(row)-1]) {
			row = row[:len(row)-1]
		}
		s := Sequence{make([]int, len(row)), len(sequences) + 1}
		for i, v := range row {
			if isPadding(v) && i < len(row)-1 {
				s.Symbols[i] = missing
			} else if s.Symbols[i], err = index(v, "symbol", symbols); err != nil {
				return nil, fmt.Errorf("sequence %d: %w", s.Line, err)
			}
		}
		sequences = append(sequences, s)
	}
	return sequences, nil
}

// checkSequenceMemory allows for the two readings of a file, by numbers and by names. Each holds
// an int for every symbol and a Sequence of 32 bytes for every row. The rest is for garbage.
func checkSequenceMemory(symbols, rows int) error {
	const bytesPerSymbol, bytesPerRow = 2 * 8, 3 * 32
	return limit.CheckMemory("reading the sequences", bytesPerSymbol*float64(symbols)+bytesPerRow*float64(rows))
}

func isPadding(v float64) bool { return v == -1 || math.IsNaN(v) }

func isPaddingCell(cell string) bool {
	v, err := strconv.ParseFloat(cell, 64)
	return err == nil && isPadding(v) || cell == "" || cell == "NA" // R's missing value
}

func textSequences(data []byte, file string, symbols int, names []string) ([]Sequence, error) {
	r, err := newRecords(data, file, slices.Contains(names, "#"))
	if err != nil {
		return nil, err
	}
	if err := checkSequenceMemory(r.maxCells, strings.Count(r.rest, "\n")); err != nil {
		return nil, err
	}
	sequences, err := chooseReading(*r, symbols, names)
	if err != nil || len(sequences) < 2 {
		return sequences, err
	}
	// pandas' header would be the first row, and as long as any.
	first := sequences[0]
	longest := !slices.ContainsFunc(sequences, func(s Sequence) bool { return len(s.Symbols) > len(first.Symbols) })
	if r.next(); r.line == first.Line && countsFromZero(r.cells) && longest {
		warn(file, first.Line, warnNumberedRow)
	}
	for r.emptyRow == 0 && r.next() {
		continue
	}
	if r.emptyRow > 0 {
		warn(file, r.emptyRow, warnEmptyRow)
	}
	return sequences, nil
}

// chooseReading reads the text by numbers and by names, and keeps what makes sense.
func chooseReading(r records, symbols int, names []string) ([]Sequence, error) {
	byNumber, numberErr := scanSequences(r, names != nil, func(cell string) (int, error) { return numberedSymbol(cell, symbols) })
	if names == nil {
		return byNumber, numberErr
	}
	byName, nameErr := scanSequences(r, true, func(cell string) (int, error) { return namedSymbol(cell, names) })
	r.next()
	declares := func(word string) bool {
		return slices.ContainsFunc(r.comments, func(comment string) bool { return fold(comment) == word })
	}
	switch {
	case declares("names"):
		return byName, nameErr
	case declares("numbers"), numberErr == nil && nameErr != nil:
		return byNumber, numberErr
	case numberErr != nil && nameErr != nil && numberErr.Error() == nameErr.Error():
		return nil, numberErr
	case numberErr != nil && nameErr != nil:
		return nil, fmt.Errorf("read as symbol numbers, %w; read as sensor names, %w", numberErr, nameErr)
	case numberErr == nil && !slices.EqualFunc(byName, byNumber, func(a, b Sequence) bool { return slices.Equal(a.Symbols, b.Symbols) }):
		return nil, fmt.Errorf("the cells may be symbol numbers or the sensor names %q, which mean different things; "+
			`begin the file with the line "# names" or "# numbers"`, names[1:])
	}
	return byName, nil
}

func numberedSymbol(cell string, symbols int) (int, error) {
	v, err := strconv.ParseFloat(cell, 64)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a symbol number from 0 to %d", cell, symbols-1)
	}
	return index(v, "symbol", symbols)
}

func namedSymbol(cell string, names []string) (int, error) {
	if v, err := strconv.ParseFloat(cell, 64); err == nil && len(cell) > 1 { // pandas writes 1 as 1.0 beside padding.
		cell = strconv.FormatFloat(v, 'g', -1, 64)
	}
	for _, spelling := range []string{cell, strings.ToUpper(cell), strings.ToLower(cell)} {
		if i := slices.Index(names, spelling); i >= 0 {
			return i, nil
		}
	}
	if cell == "0" {
		return 0, nil
	}
	return 0, fmt.Errorf("%.40q is none of %q", cell, names)
}

func scanSequences(r records, named bool, symbol func(cell string) (int, error)) ([]Sequence, error) {
	sequences := make([]Sequence, 0, strings.Count(r.rest, "\n")+1)
	labels := 0 // columns to skip
	for first := true; r.next(); first = false {
		if first && isSequenceHeader(r.cells, named, symbol) {
			if len(r.cells) > 1 && slices.Contains(labelNames, fold(r.cells[0])) {
				labels = 1
			}
			if i := slices.IndexFunc(r.cells, func(c string) bool { return slices.Contains(nonObservationNames, fold(c)) }); i >= 0 {
				return nil, r.errorf("the column %q holds no observations; write one sequence a line and nothing else", r.cells[i])
			}
			continue
		}
		symbols, err := parseSequence(r.cells[labels:], symbol)
		if err != nil {
			return nil, r.errorf("%w", err)
		}
		sequences = append(sequences, Sequence{symbols, r.line})
	}
	return sequences, r.err
}

// isSequenceHeader tells a header from a sequence. If the symbols are named, a row of single
// characters is a sequence. A row 0, 1, 2, … is a header if its last two numbers are not symbols,
// since one such number could be a mistake in a sequence. There is always at least one cell.
func isSequenceHeader(cells []string, named bool, symbol func(string) (int, error)) bool {
	isSymbol := func(cell string) bool {
		_, err := symbol(cell)
		return err == nil
	}
	if countsFromZero(cells) {
		return len(cells) > 2 && !isSymbol(cells[len(cells)-1]) && !isSymbol(cells[len(cells)-2])
	}
	// A single character such as "." folds to nothing, but is a symbol and not a label.
	startsWithLabel := cells[0] == "" || len(cells[0]) > 1 && slices.Contains(labelNames, fold(cells[0]))
	if len(cells) > 1 && startsWithLabel && countsFromZero(cells[1:]) {
		return true
	}
	mayBeSensors := named && !slices.ContainsFunc(cells, func(cell string) bool { return len(cell) > 1 })
	return isHeader(cells) && !slices.ContainsFunc(cells, isSymbol) && !mayBeSensors
}

func parseSequence(cells []string, symbol func(string) (int, error)) ([]int, error) {
	for len(cells) > 0 && isPaddingCell(cells[len(cells)-1]) {
		cells = cells[:len(cells)-1]
	}
	if len(cells) == 0 {
		return nil, errors.New("the sequence is empty")
	}
	symbols := make([]int, len(cells))
	for i, cell := range cells {
		if cell == "" {
			return nil, fmt.Errorf("observation %d is empty; write 0 where nothing was seen, or -1 where the observation is missing", i+1)
		}
		if isPaddingCell(cell) {
			symbols[i] = missing
			continue
		}
		var err error
		if symbols[i], err = symbol(cell); err != nil {
			return nil, err
		}
	}
	return symbols, nil
}
