package table

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// WriteFile gives the file at path all that write produces, or leaves it as it
// was. A link is followed, and a file that is replaced keeps its permissions.
func WriteFile(path string, write func(io.Writer) error) error {
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		target = path
	}
	if old, statErr := os.Stat(path); statErr == nil && !old.Mode().IsRegular() {
		err = os.WriteFile(path, content.Bytes(), 0o666) // A pipe or a device cannot be replaced.
	} else {
		err = replace(target, content.Bytes(), old)
	}
	if pathErr := (*fs.PathError)(nil); errors.As(err, &pathErr) {
		err = pathErr.Err // Its path is the temporary one.
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

// replace writes beside path and then renames, which is atomic.
func replace(path string, content []byte, old fs.FileInfo) error {
	temporary := filepath.Join(filepath.Dir(path), ".gradus-"+rand.Text())
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(temporary) //nolint:errcheck // After the rename there is nothing to remove.
	if old != nil {
		err = f.Chmod(old.Mode().Perm())
	}
	if err == nil {
		_, err = f.Write(content)
	}
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}
