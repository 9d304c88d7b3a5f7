package project

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnotherModuleDefinesAnOpAndRunsTasks(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a module")
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root, err := filepath.Abs("../..")
	must(err)
	dir := t.TempDir()
	must(os.CopyFS(dir, os.DirFS("testdata/outside")))
	for _, name := range []string{"go.mod", "go.sum"} { // the same versions, so that nothing is fetched
		data, err := os.ReadFile(filepath.Join(root, name))
		must(err)
		must(os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	gradus := strings.TrimSuffix(module, "/")
	for _, args := range [][]string{
		{"mod", "edit", "-module=example.com/outside", "-require=" + gradus + "@v0.0.0", "-replace=" + gradus + "=" + root},
		{"test", "."},
	} {
		cmd := exec.Command("go", args...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("go %v: %v\n%s", args, err, out)
		}
	}
}
