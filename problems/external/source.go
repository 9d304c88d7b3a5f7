// Package external calls a derivation that is written in another language, in a process of its own.
//
// A [Source] names a Python file, or any program that speaks the protocol of docs/external.md.
// It can be a whole problem, with a start, an objective and a gradient:
//
//	source := external.Source{File: "mine.py"}
//	t, err := task.Load(task.Spec{File: source.File, Kind: source.Kind(ctx)})
//	defer task.Close(t)
//
// or the [Derivation] of a problem that Gradus has, to be checked or timed against it:
//
//	mine, err := source.Derive(ctx, t, seed)
//	defer mine.Close()
//	checks, err := mine.Check(ctx, t.Start(), nil)
//
// Only a Source starts a program. Importing this package registers nothing, and no scenario, script
// or stored [task.Spec] can name one.
package external

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gradus-go/gradus/problems/external/internal/group"
	"github.com/gradus-go/gradus/problems/external/internal/protocol"
)

// A Source is code to be run. It needs either a File or a Command.
type Source struct {
	// File is a Python file, and Python the interpreter that runs it; the default is python3.
	File, Python string
	// Command is a line for the system's shell, which starts a program that speaks the protocol.
	Command string

	// Limit is the longest that one call may take before the program is stopped; the default is 30 s.
	// Loading may take as long, or 10 s if that is more.
	Limit time.Duration
	// Threads, unless zero, is given to the program's numerical libraries through their usual variables.
	Threads int
	// Output takes what the program prints. If it is nil, that is dropped, but for the last of it
	// in the error of a program that ends.
	Output io.Writer
}

// defaultLimit leaves time for a first call that compiles, as in JAX or Julia.
const defaultLimit = 30 * time.Second

// IsPython reports whether a file's name ends in .py.
func IsPython(file string) bool { return strings.EqualFold(filepath.Ext(file), ".py") }

// Name returns the base name of the File, or "exec" for a Command.
func (s Source) Name() string {
	if s.File == "" {
		return "exec"
	}
	return filepath.Base(s.File)
}

//go:embed adapters/adapter.py
var pythonAdapter []byte

// bootstrap runs the adapter, which comes as the first line of input and so needs no file. It first
// takes the working folder off the path, where a user's signal.py would hide the library's.
const bootstrap = "import sys; sys.path[:] = filter(None, sys.path); exec(compile(bytes.fromhex(input()), '<gradus>', 'exec'))"

// start runs the source. Each override is name=value, and replaces an assignment in a Python file.
func (s Source) start(ctx context.Context, seed uint64, overrides []string) (*protocol.Program, error) {
	settings := protocol.Settings{Name: s.File, Limit: cmp.Or(s.Limit, defaultLimit), Output: s.Output}
	var cmd *exec.Cmd
	switch {
	case (s.File == "") == (s.Command == ""):
		return nil, errors.New("a source needs either a Python file or a command")
	case s.Limit < 0:
		return nil, fmt.Errorf("--limit is %v; it must not be negative", s.Limit)
	case s.Command != "" && len(overrides) > 0:
		return nil, errors.New("--set cannot change the program of --exec; give that program its own arguments")
	case s.Command != "":
		cmd, settings.Name = group.Shell(s.Command), fmt.Sprintf("the program %q", s.Command)
	default:
		python, err := s.interpreter()
		if err != nil {
			return nil, err
		}
		cmd = exec.Command(python, append([]string{"-u", "-c", bootstrap, s.File}, overrides...)...)
		settings.Preamble = hex.EncodeToString(pythonAdapter) + "\n"
	}
	cmd.Env = append(os.Environ(), fmt.Sprint("GRADUS_SEED=", seed))
	if s.Threads > 0 {
		for _, library := range []string{"OMP", "OPENBLAS", "MKL", "JULIA"} {
			cmd.Env = append(cmd.Env, fmt.Sprintf("%s_NUM_THREADS=%d", library, s.Threads))
		}
	}
	return protocol.Start(ctx, cmd, settings)
}

// interpreter returns the path of Python, if that and the file both exist.
func (s Source) interpreter() (string, error) {
	if info, err := os.Stat(s.File); err != nil {
		return "", fmt.Errorf("cannot read %s: %w", s.File, errors.Unwrap(err))
	} else if info.IsDir() {
		return "", fmt.Errorf("%s is a folder, and not a Python file", s.File)
	}
	python, err := exec.LookPath(cmp.Or(s.Python, "python3"))
	if err != nil {
		return "", fmt.Errorf("%s needs Python with NumPy; install them, or name an interpreter with --python: %w", s.File, err)
	}
	return python, nil
}
