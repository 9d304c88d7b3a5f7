package table

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

// WriteFile gives a regular file all that write produces, or leaves it as it was. A file that is
// replaced keeps its permissions, and a link is followed, even to a file that does not exist yet.
// Anything else, such as a pipe, a device or /dev/stdout, is appended to.
func WriteFile(path string, write func(io.Writer) error) error {
	target, inPlace, err := resolve(path)
	switch {
	case err != nil:
	case inPlace:
		err = appendTo(target, write)
	default:
		err = replace(target, write)
	}
	return writeError(path, err)
}

// CheckWritable returns the error that WriteFile would give for want of a folder or of the right to
// write in it. It changes nothing, and does not open a pipe, whose reader would take that for the end.
func CheckWritable(path string) error {
	target, inPlace, err := resolve(path)
	if err == nil && !inPlace {
		var f *os.File
		if f, err = createBeside(target); err == nil {
			err = errors.Join(f.Close(), os.Remove(f.Name()))
		}
	}
	return writeError(path, err)
}

func writeError(path string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // Its path may be a temporary one.
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}

// descriptors matches the folders that list a process's open files. On Linux their entries look like
// links, but what is behind one belongs to whoever opened it, such as the log of a shell.
var descriptors = regexp.MustCompile(`^/(dev|proc/\d+(/task/\d+)?)/fd$`)

// maxLinks is the longest chain of links that is followed, as in Linux.
const maxLinks = 40

// resolve follows the links of path. It returns where they end, and whether what is there must be
// written in place rather than replaced.
func resolve(path string) (target string, inPlace bool, err error) {
	for range maxLinks {
		dir, name := filepath.Split(path)
		if dir, err = filepath.EvalSymlinks(dir + "."); err != nil {
			return "", false, err
		}
		path = filepath.Join(dir, name)
		info, err := os.Lstat(path)
		switch {
		case descriptors.MatchString(dir):
			return path, true, err
		case errors.Is(err, fs.ErrNotExist):
			return path, false, nil
		case err != nil:
			return "", false, err
		case info.IsDir():
			return "", false, errors.New("it is a folder")
		case info.Mode()&fs.ModeSymlink == 0:
			return path, !info.Mode().IsRegular(), nil
		}
		if path, err = os.Readlink(path); err != nil {
			return "", false, err
		}
		if !filepath.IsAbs(path) {
			path = dir + string(filepath.Separator) + path // Join would cancel ".." against a link.
		}
	}
	return "", false, errors.New("its links form a loop")
}

// appendTo writes at the end of what is at path. A standard stream is not opened a second time:
// that would give it a second position, and what is printed next would overwrite this.
func appendTo(path string, write func(io.Writer) error) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		if open, err := stream.Stat(); err == nil && os.SameFile(info, open) {
			return buffered(stream, write)
		}
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	return errors.Join(buffered(f, write), f.Close())
}

// replace writes beside path and then renames, which is atomic.
func replace(path string, write func(io.Writer) error) error {
	f, err := createBeside(path)
	if err != nil {
		return err
	}
	defer os.Remove(f.Name()) //nolint:errcheck // After the rename there is nothing to remove.
	if old, statErr := os.Stat(path); statErr == nil {
		err = f.Chmod(old.Mode().Perm())
	}
	if err == nil {
		err = buffered(f, write)
	}
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

// createBeside creates a file of a new name in the folder of path. Unlike os.CreateTemp, it leaves
// the permissions to the umask.
func createBeside(path string) (*os.File, error) {
	return os.OpenFile(filepath.Join(filepath.Dir(path), ".gradus-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

func buffered(w io.Writer, write func(io.Writer) error) error {
	buffer := bufio.NewWriter(w)
	if err := write(buffer); err != nil {
		return err
	}
	return buffer.Flush()
}
