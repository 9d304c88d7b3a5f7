package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/internal/table"
)

// keptShare is the part of the memory budget in which a Recorder keeps the contents of files.
const keptShare = 1.0 / 16

// A Recorder is a file system that gives each file as it was when first opened. It keeps as many as
// memory allows. The rest it reads again, and refuses if they have changed. It is safe for concurrent use.
type Recorder struct {
	Replay
	source fs.FS

	mutex   sync.Mutex
	entries []Entry // in the order of first use
	digests map[Key]string
	kept    map[Key]*File
	bytes   float64 // of those kept
}

// An Entry names a recorded file and its content.
type Entry struct {
	Key
	Digest string `json:"digest"`
}

// Record returns a Recorder of the files of source, or of the disk if that is nil. If source is a
// Recorder already, it returns that.
func Record(source fs.FS) *Recorder {
	if r, ok := source.(*Recorder); ok {
		return r
	}
	r := &Recorder{source: source, digests: map[Key]string{}, kept: map[Key]*File{}}
	r.Replay = r.File
	return r
}

// Entries lists the files that have been asked for, but for the first skip of them.
func (r *Recorder) Entries(skip int) []Entry {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.entries[skip:])
}

// File returns a file, and records it if it is new. The caller must not change it.
func (r *Recorder) File(key Key) (*File, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if f, ok := r.kept[key]; ok {
		return f, nil
	}
	f, repeatable, err := r.read(key)
	if errors.Is(err, limit.ErrMemory) { // which says nothing of the file
		return nil, err
	} else if err != nil {
		f = &File{Failure: err.Error(), Absent: errors.Is(err, fs.ErrNotExist)}
	}
	digest := f.Digest()
	if first, seen := r.digests[key]; !seen {
		r.digests[key], r.entries = digest, append(r.entries, Entry{key, digest})
	} else if digest != first {
		return nil, fmt.Errorf("%s has changed since the job began", key.Path())
	}
	if size := float64(len(f.Content)); !repeatable || r.bytes+size <= keptShare*limit.Memory() {
		r.kept[key], r.bytes = f, r.bytes+size
	}
	return f, nil
}

// read reads a file from the source, and reports whether that can be done twice, as it cannot for a pipe.
func (r *Recorder) read(key Key) (f *File, repeatable bool, err error) {
	folder := table.Folder{Files: r.source, Path: key.Root}
	open := folder.Open
	if key.Root != "" {
		open = folder.Confined().Open
	}
	file, err := open(key.Name)
	if err != nil {
		return nil, false, err
	}
	defer file.Close() //nolint:errcheck // Nothing was written.
	stat, err := file.Stat()
	if err != nil {
		return nil, false, err
	}
	if f = (&File{Size: stat.Size(), IsDir: stat.IsDir()}); f.IsDir || f.Size > table.MaxFileSize {
		return f, false, nil // whoever reads it refuses it
	}
	if err := limit.CheckMemory("reading "+key.Path(), float64(f.Size)); err != nil {
		return nil, false, err
	}
	content := bytes.NewBuffer(make([]byte, 0, max(f.Size, 0)+bytes.MinRead))
	if f.Size, err = content.ReadFrom(io.LimitReader(file, table.MaxFileSize+1)); err != nil {
		return nil, false, err
	}
	if f.Size <= table.MaxFileSize {
		f.Content = content.Bytes()
	}
	return f, stat.Mode().IsRegular(), nil
}
