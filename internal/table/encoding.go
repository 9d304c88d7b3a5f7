package table

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text decodes UTF-8, or UTF-16 with a byte-order mark, and ends every line with "\n".
func Text(data []byte) (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || bytes.IndexByte(data, 0) >= 0 {
		return "", errors.New("the file is not text in UTF-8; save it in that encoding")
	}
	return strings.ReplaceAll(strings.ReplaceAll(string(data), "\r\n", "\n"), "\r", "\n"), nil
}

// foreignFormats are binary formats that tables are often kept in and that are not read.
var foreignFormats = []struct{ signature, extension, name, export string }{
	{"MATLAB", ".mat", "a MATLAB file", `writematrix(A, "A.csv"), or with np.save after scipy.io.loadmat`},
	{"\x89HDF", ".h5", "an HDF5 file", "np.save"},
	{"PAR1", ".parquet", "a Parquet file", "pandas' to_csv"},
	{"\xd0\xcf\x11\xe0", ".xls", "an Excel workbook", "Save As, as CSV"},
	{"\x1f\x8b", ".gz", "compressed by gzip", "gunzip"},
}

// tableText is [Text] with an error that names the format of a binary file, where that is known.
func tableText(data []byte, file string) (string, error) {
	text, err := Text(data)
	if err == nil {
		return text, nil
	}
	for _, f := range foreignFormats {
		if bytes.HasPrefix(data, []byte(f.signature)) || strings.EqualFold(path.Ext(file), f.extension) {
			return "", fmt.Errorf("this is %s, which is not read; export the table with %s", f.name, f.export)
		}
	}
	return "", err
}
