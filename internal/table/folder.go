package table

import (
	"io/fs"
	"os"
	"path/filepath"
)

// A Folder is a [Dir] in any file system whose names are paths as a user writes them.
type Folder struct {
	Files fs.FS // nil means the disk
	Path  string
}

func (f Folder) files() fs.FS {
	if f.Files == nil {
		return Dir("")
	}
	return f.Files
}

// Resolve returns the path of a name, which is relative to the folder unless it is absolute.
func (f Folder) Resolve(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(f.Path, name)
}

// Open opens the named file, wherever the name leads.
func (f Folder) Open(name string) (fs.File, error) { return f.files().Open(f.Resolve(name)) }

// Stat describes the named file.
func (f Folder) Stat(name string) (fs.FileInfo, error) { return fs.Stat(f.files(), f.Resolve(name)) }

// Confined returns the folder as a file system that no name or link leads out of.
func (f Folder) Confined() fs.FS { return confined(f) }

type confined Folder

func (c confined) Open(name string) (fs.File, error) {
	if links, ok := Folder(c).files().(linkedFS); ok {
		return links.OpenInRoot(c.Path, name)
	}
	if !filepath.IsLocal(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrPermission}
	}
	return Folder(c).Open(name)
}

// A linkedFS may hold symbolic links, so it alone can tell where a name leads.
type linkedFS interface {
	OpenInRoot(folder, name string) (fs.File, error)
}

// OpenInRoot is [os.OpenInRoot] for a folder that is relative to d.
func (d Dir) OpenInRoot(folder, name string) (fs.File, error) {
	return os.OpenInRoot(Folder{Path: string(d)}.Resolve(folder), name)
}

// Stat describes a file without opening it, which would disturb a pipe.
func (d Dir) Stat(name string) (fs.FileInfo, error) {
	return os.Stat(Folder{Path: string(d)}.Resolve(name))
}
