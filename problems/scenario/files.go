package scenario

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"strings"

	"github.com/gradus-go/gradus/internal/table"
)

// LoadFrom is [LoadSeeded] with files in place of the disk, unless that is nil. It is asked for paths
// as they are written, so they may be absolute or begin with "..".
func LoadFrom(files fs.FS, name string, seed uint64, overrides ...string) (*Scenario, error) {
	src, err := open(files, name)
	if err != nil {
		return nil, err
	}
	src.seed = seed
	return src.decode(overrides)
}

// LoadGameFrom is [LoadGame] with files in place of the disk, as for [LoadFrom].
func LoadGameFrom(files fs.FS, name string, overrides ...string) (*Scenario, error) {
	s, err := LoadFrom(files, name, 1, overrides...)
	if err == nil && s.Game == nil {
		return nil, fmt.Errorf("%s has no agents on a network to learn; give a scenario with \"kind: game\", such as coverage", name)
	}
	if err == nil && s.Game.HasLeader() {
		slog.Warn(name + " has a leader, who plays no part in learning: the agents learn the game with no payments")
	}
	return s, err
}

func open(files fs.FS, name string) (source, error) {
	working := table.Folder{Files: files}
	if info, statErr := working.Stat(name); statErr != nil || info.IsDir() {
		example, err := FindExample(name)
		switch {
		case err == nil:
			// An example names no files, so any name comes from an override, and is the caller's.
			return source{file: example.File, data: []byte(example.Source), folder: table.Folder{Files: files, Path: "."}}, nil
		case errors.Is(statErr, fs.ErrNotExist) && !strings.ContainsAny(name, `./\`):
			return source{}, fmt.Errorf("there is no file %q, and %w", name, err)
		}
	}
	data, err := table.ReadBytes(working, name, maxFileSize)
	return source{file: name, data: data, folder: table.Folder{Files: files, Path: filepath.Dir(name)}}, err
}
