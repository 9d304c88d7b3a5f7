package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Limits on one table.
const (
	MaxFileSize = 256 << 20 // bytes, after decompression
	MaxNumbers  = 1 << 25   // as many float64s as fill MaxFileSize
)

var errTooManyNumbers = fmt.Errorf("the table is past the limit of %d numbers", MaxNumbers)

// Dir is a folder on disk as a file system. Unlike os.DirFS it also opens
// absolute names and those that lead out of it, so it confines nothing.
type Dir string

// Open opens the named file, relative to d unless the name is absolute.
func (d Dir) Open(name string) (fs.File, error) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(string(d), name)
	}
	return os.Open(name)
}

// Read returns the table in the named file, fitted to the axes as by [Table.Fit].
// An array in an archive is named as "file.npz:array", unless it is the only one.
func Read(fsys fs.FS, name string, axes ...Axis) (Table, error) {
	t, err := Load(fsys, name)
	if err != nil {
		return Table{}, err
	}
	t, err = t.Fit(axes...)
	return t, inFile(name, err)
}

// Load is [Read] for a caller that must see the rank before it calls
// [Table.Fit]. Until then text is a matrix, and its header has had no effect.
func Load(fsys fs.FS, name string) (Table, error) {
	file, array := splitArrayName(name)
	data, err := ReadBytes(fsys, file, MaxFileSize)
	if err != nil {
		return Table{}, err
	}
	t, err := decode(data, file, array)
	return t, inFile(name, err)
}

func decode(data []byte, file, array string) (Table, error) {
	switch extension := strings.ToLower(path.Ext(file)); {
	case bytes.HasPrefix(data, []byte(npyMagic)):
		return decodeNPY(data)
	case isZip(data):
		return decodeNPZ(data, array)
	case extension == ".npy" || extension == ".npz":
		return Table{}, errors.New("this is not a NumPy file; write it with np.save or np.savez, or name it .csv if it is text")
	}
	return decodeText(data, file)
}

// isNumPy reports whether data is a .npy file or an archive of them.
func isNumPy(data []byte) bool { return bytes.HasPrefix(data, []byte(npyMagic)) || isZip(data) }

// isZip looks for the signature of an archive's first entry, or of an empty archive.
func isZip(data []byte) bool {
	return bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("PK\x05\x06"))
}

func splitArrayName(name string) (file, array string) {
	const marker = ".npz:"
	for end := len(marker); end <= len(name); end++ {
		if strings.EqualFold(name[end-len(marker):end], marker) {
			return name[:end-1], name[end:]
		}
	}
	return name, ""
}

// ReadBytes returns the content of a file of at most maxSize bytes.
func ReadBytes(fsys fs.FS, name string, maxSize int64) ([]byte, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close() //nolint:errcheck // Nothing was written.
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, fmt.Errorf("%s is a folder; name a file", name)
	}
	var content bytes.Buffer
	if info.Size() <= maxSize {
		// A pipe claims no size, so the copy is bounded too.
		content.Grow(int(max(info.Size(), 0)) + bytes.MinRead)
		if _, err := content.ReadFrom(io.LimitReader(f, maxSize+1)); err != nil {
			return nil, inFile(name, err)
		}
	}
	if max(info.Size(), int64(content.Len())) > maxSize {
		return nil, fmt.Errorf("%s is past the file size limit of %d MiB", name, maxSize>>20)
	}
	return content.Bytes(), nil
}

func inFile(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", name, err)
}
