package snapshot_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/gradus-go/gradus/internal/snapshot"
	"github.com/gradus-go/gradus/internal/table"
)

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFilesStayAsTheyWereFirstRead(t *testing.T) {
	const budget = 64 << 20
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(budget))
	dir, files := t.TempDir(), snapshot.Record(nil)
	small, large := write(t, filepath.Join(dir, "small"), "1"), write(t, filepath.Join(dir, "large"), strings.Repeat("1", budget/8))
	late := filepath.Join(dir, "late")
	for _, path := range []string{small, large, late} {
		_, _ = fs.ReadFile(files, path)
		write(t, path, "2")
	}
	if got, err := fs.ReadFile(files, small); string(got) != "1" {
		t.Errorf("a kept file gives %q and %v", got, err)
	}
	if _, err := fs.ReadFile(files, large); err == nil || !strings.Contains(err.Error(), "large has changed") {
		t.Errorf("a file that is too large to keep gives %v", err)
	}
	if _, err := fs.ReadFile(files, late); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a file that was absent gives %v", err)
	}
}

func TestAConfinedFolderStaysConfined(t *testing.T) {
	dir, outside := t.TempDir(), write(t, filepath.Join(t.TempDir(), "outside"), "1")
	if err := os.Symlink(outside, filepath.Join(dir, "link")); err != nil {
		t.Skip(err)
	}
	folder := table.Folder{Files: snapshot.Record(nil), Path: dir}
	if _, err := fs.ReadFile(folder, "link"); err != nil {
		t.Error(err)
	}
	if _, err := fs.ReadFile(folder.Confined(), "link"); err == nil {
		t.Error("the link led out of the folder")
	}
}
