package table

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func file(name, content string) fstest.MapFS { return fstest.MapFS{name: {Data: []byte(content)}} }

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v; want %q in it", err, want)
	}
}

func npy(dtype, shape, body string) string {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': %s, }\n", dtype, shape)
	return npyMagic + "\x01\x00" + string(binary.LittleEndian.AppendUint16(nil, uint16(len(header)))) + header + body
}

// npz returns an archive of one array that claims the given size.
func npz(t testing.TB, content string, claimed uint64) string {
	var b bytes.Buffer
	archive := zip.NewWriter(&b)
	header := &zip.FileHeader{Name: "a.npy"}
	w, err := archive.CreateHeader(header)
	if claimed > 0 {
		w, err = archive.CreateRaw(&zip.FileHeader{Name: "b.npy", UncompressedSize64: claimed, CompressedSize64: uint64(len(content))})
	}
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprint(w, content)
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestEveryLayoutThatNumPyWrites(t *testing.T) {
	names := []string{"Lf16C", "Lf8V2", "Lf8V3"}
	for _, dtype := range strings.Fields("i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8") {
		names = append(names, "L"+dtype+"C", "L"+dtype+"F", "B"+dtype+"C", "B"+dtype+"F")
	}
	for _, name := range names {
		want := make([]float64, 24)
		for i := range want {
			if want[i] = float64(i); name[1] != 'u' {
				want[i] -= 5
			}
		}
		got, err := Read(Dir("testdata"), "arrays.npz:cube"+name)
		if err != nil || !slices.Equal(got.Shape, []int{2, 3, 4}) || !slices.Equal(got.Data, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	for name, want := range map[string]Table{
		"bool":   {Shape: []int{2}, Data: []float64{1, 0}},
		"scalar": {Data: []float64{2.5}},
		"empty":  {Shape: []int{0, 2}},
		"half":   {Shape: []int{3}, Data: []float64{0x1p-24, -65504, math.Inf(1)}},
	} {
		got, err := Read(Dir("testdata"), "arrays.npz:"+name)
		if err != nil || !slices.Equal(got.Shape, want.Shape) || !slices.Equal(got.Data, want.Data) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, want)
		}
	}
}

func TestOnlyArrayOfAnArchiveNeedsNoName(t *testing.T) {
	fsys := file("T.NPZ", npz(t, npy("|u1", "(2L,)", "\x07\x08"), 0))
	for _, name := range []string{"T.NPZ", "T.NPZ:a"} {
		if got, err := Read(fsys, name); err != nil || !slices.Equal(got.Data, []float64{7, 8}) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestBinaryFilesRefused(t *testing.T) {
	for array, want := range map[string]string{
		":complex": "not real numbers", ":text": "not real numbers", ":fields": "named fields",
		":objects": "Python objects", ":absent": `no array "absent"`, "": "choose one as FILE.npz:NAME",
	} {
		_, err := Read(Dir("testdata"), "arrays.npz"+array)
		wantError(t, err, want)
	}
	quadrupleOne := strings.Repeat("\x00", 14) + "\xff\x3f"
	for _, c := range [][2]string{
		{npy("<f8", "(4294967296, 4294967296)", ""), "past the limit of 33554432 numbers"},
		{npy("<f8", "(1000000,)", "12345678"), "needs 8000000 bytes of data, but the file has 8"},
		{npy("|u1", "(1,)", "12"), "several arrays"},
		{npy("<f8", "(-1,)", ""), "damaged"},
		{npy("<f16", "(1,)", quadrupleOne), "longdouble"},
		{npyMagic + "\x02\x00\xff\xff\xff\xff", "damaged"},
		{npyMagic + "\x09\x00\x00\x00\x00\x00", "version 9"},
		{"1,2\n", "not a NumPy file"},
		{"PK\x03\x04", "damaged"},
	} {
		_, err := Read(file("t.npy", c[0]), "t.npy")
		wantError(t, err, c[1])
	}
	_, err := Read(file("t.npz", npz(t, "small", 1<<40)), "t.npz:b")
	wantError(t, err, "past the file size limit of 256 MiB")
	_, err = Read(file("t.npz", npz(t, npy("|u1", "(1,)", "1"), 20)), "t.npz:b")
	wantError(t, err, "zip: not a valid")
}
