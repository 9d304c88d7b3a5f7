package table

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

// ReadPoint returns the flat vector that a command-line argument gives: numbers
// such as "1,2", a table file, or a JSON file that is a list or has one under
// the key. Its size must be that of the shape, but one number in the argument
// itself stands for every entry. If both have two axes or more, their shapes
// must agree. NaN and infinities are returned as they are.
func ReadPoint(arg, key string, shape ...int) ([]float64, error) {
	return Folder{}.ReadPoint(arg, key, shape...)
}

// ReadPoint is the function [ReadPoint], with the folder's files.
func (f Folder) ReadPoint(arg, key string, shape ...int) ([]float64, error) {
	if v, err := strconv.ParseFloat(strings.TrimSpace(arg), 64); err == nil {
		return slices.Repeat([]float64{v}, sizeOf(shape)), nil
	}
	t, err := readVector(f, arg, key, shape)
	return t.Data, err
}

// ReadRounded is [ReadPoint] for numbers that must all be given. It also returns the most that
// writing each as text may have changed it, or nil if they are exact.
func ReadRounded(arg, key string, shape ...int) (values, rounding []float64, err error) {
	t, err := readVector(Folder{}, arg, key, shape)
	if err != nil || t.text == nil {
		return t.Data, nil, err
	}
	var all digits
	for _, d := range t.text.digits {
		all = all.merge(d)
	}
	return t.Data, all.rounding(t.Data), nil
}

func sizeOf(shape []int) int {
	size := 1
	for _, n := range shape {
		size *= n
	}
	return size
}

func readVector(files fs.FS, arg, key string, shape []int) (Table, error) {
	size := sizeOf(shape)
	t, err := parseInline(arg)
	if err != nil {
		if t, err = readPointFile(files, arg, key, err); err != nil {
			return Table{}, err
		}
	}
	if t.text != nil && t.text.lines != nil { // A list has no lines, and no header.
		if t, err = t.applyHeader([]Axis{{Size: size}}); err != nil {
			return Table{}, inFile(arg, err)
		}
	}
	switch {
	case len(t.Data) == 1 && size != 1:
		return Table{}, fmt.Errorf("%.80s gives one number; want %d, one for each variable", arg, size)
	case len(t.Data) != size:
		return Table{}, fmt.Errorf("%.80s gives %d numbers; want %d, one for each variable", arg, len(t.Data), size)
	case len(shape) > 1 && !t.isVector() && !slices.Equal(t.Shape, shape):
		return Table{}, fmt.Errorf("%s has shape %s; want %s, or a flat list by rows", arg, formatShape(t.Shape), formatShape(shape))
	}
	return t, nil
}

// parseInline reads "1,2", "1 2" or "[1, 2]".
func parseInline(arg string) (Table, error) {
	var t Table
	var written digits
	arg = strings.NewReplacer("[", " ", "]", " ", "(", " ", ")", " ").Replace(arg)
	for part := range strings.SplitSeq(strings.TrimRight(arg, ", "), ",") {
		fields := strings.Fields(part)
		if len(fields) == 0 {
			return Table{}, errors.New("a number is missing")
		}
		for _, field := range fields {
			v, err := strconv.ParseFloat(field, 64)
			if err != nil {
				return Table{}, fmt.Errorf("%.40q is not a number", field)
			}
			t.Data, written = append(t.Data, v), written.merge(digitsOf(field))
		}
	}
	t.Shape, t.text = []int{len(t.Data)}, &textLayout{digits: []digits{written}}
	return t, nil
}

func readPointFile(files fs.FS, name, key string, notInline error) (Table, error) {
	file, array := splitArrayName(name)
	data, err := ReadBytes(files, file, MaxFileSize)
	if errors.Is(err, fs.ErrNotExist) || name == "" {
		return Table{}, fmt.Errorf("there is no file %.80q, and as a list such as 1,2.5 it fails: %w", file, notInline)
	} else if err != nil {
		return Table{}, err
	}
	if text, err := Text(data); err == nil && strings.IndexAny(strings.TrimSpace(text), "{[") == 0 {
		t, err := decodeJSON([]byte(text), key)
		return t, inFile(name, err)
	}
	t, err := decode(data, file, array)
	return t, inFile(name, err)
}

func decodeJSON(data []byte, key string) (Table, error) {
	var result map[string]json.RawMessage
	var syntax *json.SyntaxError
	if err := json.Unmarshal(data, &result); errors.As(err, &syntax) {
		return Table{}, fmt.Errorf("the JSON is malformed at byte %d: %w", syntax.Offset, err)
	} else if err == nil {
		if data = result[key]; data == nil {
			return Table{}, fmt.Errorf("the saved result has no key %q", key)
		}
	}
	t, err := parseInline(string(data))
	if err != nil {
		return Table{}, fmt.Errorf("%s must be a list of numbers: %w", key, err)
	}
	if result != nil {
		t.text = nil // A saved result has every digit, however short its numbers.
	}
	var rows [][]json.RawMessage
	if json.Unmarshal(data, &rows) == nil && len(rows) > 0 && len(rows)*len(rows[0]) == len(t.Data) {
		t.Shape = []int{len(rows), len(rows[0])}
	}
	return t, nil
}
