// Package testpython finds a Python with NumPy for the tests that need one.
package testpython

import (
	"os"
	"os/exec"
	"sync"
	"testing"
)

// Path returns the interpreter, or an empty text if there is none. One that GRADUS_TEST_PYTHON names is
// taken on trust, so that where it is set, as in CI, the tests fail rather than skip.
var Path = sync.OnceValue(func() string {
	if named := os.Getenv("GRADUS_TEST_PYTHON"); named != "" {
		return named
	}
	for _, python := range []string{"python3", "/usr/bin/python3"} {
		if path, err := exec.LookPath(python); err == nil && exec.Command(path, "-c", "import numpy").Run() == nil {
			return path
		}
	}
	return ""
})

// Need returns the interpreter, and skips the test if there is none.
func Need(t testing.TB) string {
	t.Helper()
	if Path() == "" {
		t.Skip("needs python3 with NumPy, or GRADUS_TEST_PYTHON")
	}
	return Path()
}
