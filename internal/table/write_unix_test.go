//go:build unix

package table

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func writeNew(w io.Writer) error {
	_, err := io.WriteString(w, "new")
	return err
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func TestWriteFileFollowsDanglingLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.MkdirAll("a/b", 0o777), os.Symlink("a/b", "folder"),
		os.Symlink("folder/second", "first"), os.Symlink("../target", "a/b/second"),
		CheckWritable("first"), WriteFile("first", writeNew))
	wantContent(t, "a/target", "new")
	if _, err := os.Readlink("first"); err != nil {
		t.Errorf("the link was replaced: %v", err)
	}

	must(t, os.Symlink("absent/target", "nowhere"), os.Symlink("loop", "loop"))
	wantError(t, CheckWritable("nowhere"), "cannot write nowhere")
	wantError(t, WriteFile("loop", writeNew), "form a loop")
}

func TestWriteFileAppendsToAnOpenDescriptor(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	must(t, os.WriteFile(path, []byte("old "), 0o600))
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	must(t, WriteFile(fmt.Sprint("/dev/fd/", log.Fd()), writeNew), log.Close())
	wantContent(t, path, "old new")
}

func TestWriteFileFeedsAPipe(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(path, 0o600), CheckWritable(path))
	written := make(chan error)
	go func() { written <- WriteFile(path, writeNew) }()
	wantContent(t, path, "new")
	must(t, <-written)
	if info, err := os.Lstat(path); err != nil || info.Mode().IsRegular() {
		t.Errorf("the pipe was replaced: %v", err)
	}
}
