package table

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func saved(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "point")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestReadPoint(t *testing.T) {
	for _, arg := range []string{
		"1,2,3,4,5,6", " [1, 2e0, 3, 4, 5, 6] ", "1 2 3 4 5 6",
		saved(t, "x\n1\n2\n3\n4\n5\n6\n"), saved(t, "0\n1\n2\n3\n4\n5\n6\n"), saved(t, "1,2\n3,4\n5,6\n"),
		saved(t, "\ufeff{\"gradient\": [0], \"x\": [1, 2, 3, 4, 5, 6]}"), saved(t, "[[1,2],\n[3,4],[5,6]]"),
		saved(t, npy("|u1", "(6,)", "\x01\x02\x03\x04\x05\x06")),
	} {
		if got, err := ReadPoint(arg, "x", 3, 2); err != nil || !slices.Equal(got, []float64{1, 2, 3, 4, 5, 6}) {
			t.Errorf("%s: got %v, %v", arg, got, err)
		}
	}
	for arg, want := range map[string]string{
		"1,2": "gives 2 numbers; want 6", "1,,2": "a number is missing", "": "a number is missing",
		"1,two": `"two" is not a number`, "absent.npy": `no file "absent.npy"`, t.TempDir(): "is a folder",
		saved(t, "1,3,5\n2,4,6\n"):    "shape (2, 3); want (3, 2)",
		saved(t, "[[1,3,5],[2,4,6]]"): "shape (2, 3); want (3, 2)",
		saved(t, `{"value": 1}`):      `no key "x"`,
		saved(t, `{"x": [1, null]}`):  `"null" is not a number`,
		saved(t, `{"x": [1, 2`):       "malformed",
	} {
		_, err := ReadPoint(arg, "x", 3, 2)
		wantError(t, err, want)
	}
}

func TestFileSizeLimit(t *testing.T) {
	path := saved(t, "1")
	if err := os.Truncate(path, MaxFileSize+1); err != nil {
		t.Fatal(err)
	}
	_, err := Read(Dir("elsewhere"), path)
	wantError(t, err, "past the file size limit of 256 MiB")
}

func TestTooManyNumbersInText(t *testing.T) {
	_, err := decodeText([]byte(strings.Repeat(",", MaxNumbers)), "t.csv")
	wantError(t, err, "past the limit")
}

func TestWriteFileIsWholeOrNothing(t *testing.T) {
	path := saved(t, "old")
	write := func(err error) func(io.Writer) error {
		return func(w io.Writer) error {
			fmt.Fprint(w, "new")
			return err
		}
	}
	for _, c := range []struct {
		err  error
		want string
	}{{errors.New("interrupted"), "old"}, {nil, "new"}} {
		err := WriteFile(path, write(c.err))
		content, _ := os.ReadFile(path)
		files, _ := os.ReadDir(filepath.Dir(path))
		if !errors.Is(err, c.err) || string(content) != c.want || len(files) != 1 {
			t.Errorf("got %q among %v, and %v; want %q alone", content, files, err, c.want)
		}
	}
	if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the permissions changed: %v, %v", info, err)
	}
	absent := filepath.Join(t.TempDir(), "absent", "out.csv")
	wantError(t, WriteFile(absent, write(nil)), "cannot write "+absent)
}

// FuzzRead holds every reader to an error or a result that is consistent.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"x,y\n1,2\n", ",0,1\n0,1,2\n", "0;1,5\n", "# y x\n0 1\n", "s,a,next,p\n0,0,1,1\n", "\"1\",2\n", ".,A\n2\n", `{"x":[[1,2]]}`,
		npy("<f2", "(1, 2)", "abcd"), npy("|b1", "(1, 2, 2)", "abcd"), npy("<i8", "(2, 0)", ""), npz(f, npy("|u1", "()", "1"), 0),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = decodeJSON(data, "x")
		fsys := file("t", string(data))
		sequences, _ := ReadSequences(fsys, "t", 3, []string{".", "2", "A"})
		for _, s := range sequences {
			if len(s.Symbols) == 0 || slices.Min(s.Symbols) < 0 || slices.Max(s.Symbols) > 2 {
				t.Errorf("sequence %v", s)
			}
		}
		raw, err := Load(fsys, "t")
		if err != nil {
			return
		}
		_ = raw.CheckFinite()
		_, _ = raw.Edges(3)
		_, _ = raw.Transitions(2, func(s, a, next int, _ float64) {
			if min(s, a, next) < 0 || max(s, next) > 1 {
				t.Errorf("transition %d, %d, %d", s, a, next)
			}
		})
		for _, axes := range [][]Axis{nil, {{}}, {{Size: 2}}, {{Size: 1}, {}}, positions} {
			fitted, err := raw.Fit(axes...)
			size := 1
			for _, n := range fitted.Shape {
				size *= n
			}
			if err == nil && (size != len(fitted.Data) || axes != nil && !fits(fitted.Shape, axes)) {
				t.Errorf("as %v: shape %v with %d numbers", axes, fitted.Shape, len(fitted.Data))
			}
		}
	})
}
