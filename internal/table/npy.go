package table

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gradus-go/gradus/internal/limit"
)

// The format is read here, not by npyio, which refuses version 3, misreads
// subnormal float16, panics on a damaged header and allocates what it asks for.
const (
	npyMagic      = "\x93NUMPY"
	maxHeaderSize = 1 << 16 // what version 1 allows; only named fields need more
	maxAxes       = 64      // NumPy's own limit
	maxNamesShown = 20      // of an archive's arrays, in a message
)

var (
	descrPattern = regexp.MustCompile(`['"]descr['"]\s*:\s*(?:['"]([^'"]*)['"]|\[)`)
	orderPattern = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapePattern = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)

	errHeader = errors.New("the .npy header is damaged; write the file again with np.save")
)

type npyHeader struct {
	dtype   string
	fortran bool
	shape   []int
}

func decodeNPY(data []byte) (Table, error) {
	h, body, err := splitNPY(data)
	if err != nil {
		return Table{}, err
	}
	size, convert, err := elementReader(h.dtype, body)
	if err != nil {
		return Table{}, err
	}
	count := 1
	for _, n := range h.shape {
		if n > MaxNumbers || count*n > MaxNumbers {
			return Table{}, fmt.Errorf("with shape %s, %w", formatShape(h.shape), errTooManyNumbers)
		}
		count *= n
	}
	if len(body) != count*size {
		return Table{}, fmt.Errorf("shape %s needs %d bytes of data, but the file has %d; it is cut short, or holds several arrays",
			formatShape(h.shape), count*size, len(body))
	}
	if err := limit.CheckMemory("the table", float64(len(data)+8*count)); err != nil {
		return Table{}, err
	}
	t := Table{Shape: h.shape, Data: make([]float64, count)}
	for i := range t.Data {
		from := i
		if h.fortran {
			from = columnMajor(i, h.shape)
		}
		t.Data[i] = convert(body[from*size:])
	}
	return t, nil
}

// columnMajor returns where Fortran order keeps entry i of row-major order.
func columnMajor(i int, shape []int) int {
	at := 0
	for _, n := range slices.Backward(shape) {
		at, i = at*n+i%n, i/n
	}
	return at
}

// splitNPY parses the header: the magic, two bytes of version, a length of two
// bytes (four from version 2), and a Python dictionary of that length.
func splitNPY(data []byte) (h npyHeader, body []byte, err error) {
	const longestPrefix = len(npyMagic) + 2 + 4
	if len(data) < longestPrefix || !bytes.HasPrefix(data, []byte(npyMagic)) {
		return h, nil, errHeader
	}
	var length int
	switch version := data[6]; version {
	case 1:
		length, data = int(binary.LittleEndian.Uint16(data[8:])), data[10:]
	case 2, 3:
		length, data = int(binary.LittleEndian.Uint32(data[8:])), data[12:]
	default:
		return h, nil, fmt.Errorf("version %d of the .npy format is unknown; versions 1 to 3 are read", version)
	}
	if length > min(len(data), maxHeaderSize) {
		return h, nil, errHeader
	}
	text := string(data[:length])
	descr, order, shape := descrPattern.FindStringSubmatch(text), orderPattern.FindStringSubmatch(text), shapePattern.FindStringSubmatch(text)
	if descr == nil || order == nil || shape == nil {
		return h, nil, errHeader
	}
	h.dtype, h.fortran = descr[1], order[1] == "True"
	for _, field := range strings.Fields(strings.ReplaceAll(shape[1], ",", " ")) {
		n, err := strconv.Atoi(strings.TrimSuffix(field, "L")) // Python 2 marks long integers.
		if err != nil || n < 0 || len(h.shape) == maxAxes {
			return h, nil, errHeader
		}
		h.shape = append(h.shape, n)
	}
	return h, data[length:], nil
}

// decodeNPZ returns the named array of an archive, or its only one.
func decodeNPZ(data []byte, array string) (Table, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return Table{}, fmt.Errorf("the archive is damaged or cut short: %w", err)
	}
	var names []string
	for _, f := range archive.File {
		if name, ok := strings.CutSuffix(f.Name, ".npy"); ok {
			names = append(names, name)
		}
	}
	array = strings.TrimSuffix(array, ".npy")
	held := names[:min(len(names), maxNamesShown)]
	switch {
	case len(names) == 0:
		return Table{}, errors.New("the archive holds no NumPy array; if it is a spreadsheet, save it as CSV")
	case array == "" && len(names) == 1:
		array = names[0]
	case array == "" && slices.Contains(names, "format") && slices.Contains(names, "data"):
		return Table{}, errors.New("this is a SciPy sparse matrix; save its toarray(), or its entries as rows of a table")
	case array == "":
		return Table{}, fmt.Errorf("the archive holds the arrays %q; choose one as FILE.npz:NAME", held)
	case !slices.Contains(names, array):
		return Table{}, fmt.Errorf("the archive has no array %q; it holds %q", array, held)
	}
	if data, err = ReadBytes(archive, array+".npy", MaxFileSize); err != nil {
		return Table{}, err
	}
	return decodeNPY(data)
}

// elementReader returns the size of a NumPy type such as "<f8", and a function
// that reads one element of it.
func elementReader(dtype string, body []byte) (int, func([]byte) float64, error) {
	var order binary.ByteOrder = binary.LittleEndian
	if strings.HasPrefix(dtype, ">") {
		order = binary.BigEndian
	}
	switch strings.TrimLeft(dtype, "<>|=") {
	case "b1":
		return 1, func(b []byte) float64 { return float64(min(b[0], 1)) }, nil
	case "u1":
		return 1, func(b []byte) float64 { return float64(b[0]) }, nil
	case "i1":
		return 1, func(b []byte) float64 { return float64(int8(b[0])) }, nil
	case "u2":
		return 2, func(b []byte) float64 { return float64(order.Uint16(b)) }, nil
	case "i2":
		return 2, func(b []byte) float64 { return float64(int16(order.Uint16(b))) }, nil
	case "u4":
		return 4, func(b []byte) float64 { return float64(order.Uint32(b)) }, nil
	case "i4":
		return 4, func(b []byte) float64 { return float64(int32(order.Uint32(b))) }, nil
	case "u8":
		return 8, func(b []byte) float64 { return float64(order.Uint64(b)) }, nil
	case "i8":
		return 8, func(b []byte) float64 { return float64(int64(order.Uint64(b))) }, nil
	case "f2":
		return 2, func(b []byte) float64 { return half(order.Uint16(b)) }, nil
	case "f4":
		return 4, func(b []byte) float64 { return float64(math.Float32frombits(order.Uint32(b))) }, nil
	case "f8":
		return 8, func(b []byte) float64 { return math.Float64frombits(order.Uint64(b)) }, nil
	case "f16":
		if order == binary.LittleEndian && !mayBeQuadruple(body) {
			return longSize, extended, nil
		}
		return 0, nil, errors.New("this longdouble is not clearly that of x86; save the array with astype(float)")
	case "":
		return 0, nil, errors.New("the array has named fields; save plain numbers, as from np.column_stack")
	case "O":
		return 0, nil, errors.New("the array holds Python objects; save it with astype(float), or rows of unequal length as CSV")
	}
	return 0, nil, fmt.Errorf("the array has dtype %.20q, not real numbers; save it with astype(float)", dtype)
}
