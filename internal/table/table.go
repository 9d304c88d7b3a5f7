// Package table reads numbers from files as users have them: NumPy's .npy and
// .npz, and text as spreadsheets, pandas and np.savetxt write it. A file is
// either read as its author meant it, or refused with the cause. Where the
// likely reading is not the only one, a warning goes to slog's default logger.
//
// A file is read in two stages. [Load] recognises the format by its first bytes and decodes it
// (npy.go), or splits text into records (records.go) and parses their cells (text.go).
// [Table.Fit] then compares the result with the axes that the caller expects. Only then is a
// header applied (header.go), since the size expected often settles whether a row is one.
package table

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Table is an array of any rank. Data is in row-major order.
type Table struct {
	Shape []int
	Data  []float64

	text *textLayout // nil unless the table came from text
}

// Axis says what a reader expects along one axis of a table.
type Axis struct {
	Name string // singular, for messages: "state"
	Size int    // 0 for any
	// Columns, on the last axis, names each column so that a header may list
	// them in another order. Synonyms are joined by bars: "next|to".
	Columns []string
}

// Fit returns t in the shape that the axes describe, or an error that gives
// the shape and axis order expected. A row or a column will do for a vector.
// With no axes any shape fits, and a row or column of text becomes a vector, as
// with np.loadtxt. The result may share t's data.
func (t Table) Fit(axes ...Axis) (Table, error) {
	if t.text != nil {
		var err error
		if t, err = t.applyHeader(axes); err != nil {
			return Table{}, err
		}
	}
	wantsVector := len(axes) == 1 || len(axes) == 0 && t.text != nil
	switch {
	case wantsVector && t.isVector():
		t.Shape = []int{len(t.Data)}
	case len(axes) == 2 && slices.Equal(t.Shape, []int{0}): // an empty list is a matrix with no rows
		t.Shape = []int{0, axes[1].Size}
	}
	if len(axes) == 0 || fits(t.Shape, axes) {
		return t, nil
	}
	return Table{}, shapeError(t.Shape, axes)
}

// isVector reports whether at most one axis is longer than 1.
func (t Table) isVector() bool { return len(t.Shape) == 0 || slices.Max(t.Shape) == len(t.Data) }

func fits(shape []int, axes []Axis) bool {
	return slices.EqualFunc(shape, axes, func(n int, a Axis) bool { return a.Size == 0 || a.Size == n })
}

func shapeError(shape []int, axes []Axis) error {
	sizes, order := make([]string, len(axes)), ""
	for i, a := range axes {
		sizes[i] = "any"
		if a.Size > 0 {
			sizes[i] = fmt.Sprint(a.Size)
		}
		order += "[" + a.Name + "]"
	}
	message := fmt.Sprintf("the table has shape %s; want (%s), in the order %s", formatShape(shape), strings.Join(sizes, ", "), order)
	if columns := axes[len(axes)-1].Columns; columns != nil {
		message += ", with the columns " + listColumns(columns)
	}
	if len(shape) == 2 && fits([]int{shape[1], shape[0]}, axes) {
		message += "; it may be transposed"
	}
	if len(shape) == 2 && shape[1] == 2 && fits(shape[:1], axes) {
		message += "; if its commas are decimal marks, write points"
	}
	return errors.New(message)
}

func formatShape(shape []int) string {
	return "(" + strings.Join(strings.Fields(strings.Trim(fmt.Sprint(shape), "[]")), ", ") + ")"
}

// CheckFinite returns an error that gives the index of the first NaN or infinity in t.
func (t Table) CheckFinite() error {
	at := slices.IndexFunc(t.Data, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) })
	if at < 0 {
		return nil
	}
	index := ""
	for axis, rest := len(t.Shape)-1, at; axis >= 0; axis-- {
		index = fmt.Sprintf("[%d]%s", rest%t.Shape[axis], index)
		rest /= t.Shape[axis]
	}
	return fmt.Errorf("entry %s is %g; it must be a finite number", index, t.Data[at])
}

// where names a row of a matrix for a message, by its line if it has one.
func (t Table) where(row int) string {
	if t.text != nil {
		return fmt.Sprint("line ", t.text.lines[row])
	}
	return fmt.Sprint("row ", row)
}
