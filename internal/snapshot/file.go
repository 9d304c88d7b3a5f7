// Package snapshot records the files that a job reads, so that all its runs see the same ones: in this
// process, after it is resumed, and on other machines.
//
// A [Recorder] stands between the job and the disk, and a [Replay] gives the recorded files back where
// there is no such disk. Both are file systems whose names are paths as a user writes them. A replay
// looks a path up and never follows it, so no path leads to a file that was not recorded.
package snapshot

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"
)

// A Key says how a file was asked for.
type Key struct {
	Name string `json:"name"`
	// Root, unless empty, is the folder that Name is relative to and may not lead out of.
	Root string `json:"root,omitempty"`
}

// Path returns the path of the file, for a message.
func (k Key) Path() string { return filepath.Join(k.Root, k.Name) }

// A File is what came of asking for one. A failure counts too, since a job acts on it: a name that is
// no file may be that of an example.
type File struct {
	Content []byte // nil for a folder, and for a file that is past the limit on size
	Size    int64
	IsDir   bool

	Failure string // the error's text, if the file could not be read
	Absent  bool   // that error is fs.ErrNotExist
}

// Digest returns a text that changes if what a job sees of the file does.
func (f *File) Digest() string {
	switch {
	case f.Failure != "":
		return "unreadable"
	case f.IsDir:
		return "folder"
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(f.Content))
}

// A Replay is the file system of the files that a function returns.
type Replay func(Key) (*File, error)

// Open implements fs.FS.
func (r Replay) Open(name string) (fs.File, error) { return r.OpenInRoot("", name) }

// OpenInRoot opens a file as [os.OpenInRoot] did where it was recorded.
func (r Replay) OpenInRoot(root, name string) (fs.File, error) {
	f, err := r(Key{name, root})
	switch {
	case err != nil:
		return nil, err
	case f.Failure != "":
		return nil, failure{f}
	}
	return opened{bytes.NewReader(f.Content), info{f, name}}, nil
}

type failure struct{ file *File }

func (f failure) Error() string        { return f.file.Failure }
func (f failure) Is(target error) bool { return f.file.Absent && target == fs.ErrNotExist }

type opened struct {
	*bytes.Reader
	info info
}

func (o opened) Stat() (fs.FileInfo, error) { return o.info, nil }
func (o opened) Close() error               { return nil }

type info struct {
	file *File
	name string
}

func (i info) Name() string       { return filepath.Base(i.name) }
func (i info) Size() int64        { return i.file.Size }
func (i info) IsDir() bool        { return i.file.IsDir }
func (i info) ModTime() time.Time { return time.Time{} }
func (i info) Sys() any           { return nil }

func (i info) Mode() fs.FileMode {
	if i.file.IsDir {
		return fs.ModeDir
	}
	return 0
}
