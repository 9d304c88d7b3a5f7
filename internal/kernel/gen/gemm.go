package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// heights gives the most rows that the registers hold for a tile of 1, 2, … vectors.
func (v isa) heights() []int {
	if v.wide() {
		return []int{6, 6, 6, 6, 5}
	}
	return []int{6, 6}
}

// strided is up to six rows of a matrix.
type strided struct{ top, middle, stride reg.Register }

func newStrided(top, stride reg.Register) strided {
	s := strided{clone(top), asm.GP64(), stride}
	asm.LEAQ(s.row(2), s.middle)
	asm.ADDQ(stride, s.middle)
	return s
}

func (s strided) row(i int) operand.Mem {
	m := at([]reg.Register{s.top, s.middle}[i/3])
	if i%3 > 0 {
		m = m.Idx(s.stride, uint8(i%3))
	}
	return m
}

func (s strided) advance(by operand.Op) {
	asm.ADDQ(by, s.top)
	asm.ADDQ(by, s.middle)
}

// stride loads a parameter that counts elements, as bytes.
func stride(name string) reg.Register {
	r := integer(name)
	asm.SHLQ(operand.U8(3), r)
	return r
}

// gemm emits the routine that computes a column of count tiles of a product.
// shape is 8·vectors + rows, and a tile's last vector has edge lanes.
func (v isa) gemm() {
	function("tiles"+v.name,
		"func(shape, count, depth, edge int, dst, a, b *float64, dstRow, aRow, aCol, bRow int, accumulate bool)")
	edge := v.first(integer("edge"))
	dst, a, count := integer("dst"), integer("a"), integer("count")
	dstRow, aRow, aCol, bRow := stride("dstRow"), stride("aRow"), stride("aCol"), stride("bRow")
	var shapes []int
	for i, height := range v.heights() {
		for rows := 1; rows <= height; rows++ {
			shapes = append(shapes, 8*(i+1)+rows)
		}
	}
	dispatch(integer("shape"), shapes, func(shape int) {
		t := newTile(v, shape%8, shape/8, edge)
		countDown(count, 1, func() {
			t.begin(dst, dstRow)
			left, right := newStrided(a, aRow), integer("b")
			countDown(integer("depth"), 1, func() {
				t.step(left, right)
				left.advance(aCol)
				asm.ADDQ(bRow, right)
			})
			t.each(newStrided(dst, dstRow), func(sum vec, place operand.Mem, m mask) { v.store(place, sum, m) })
			for range t.sums {
				asm.ADDQ(dstRow, dst)
				asm.ADDQ(aRow, a)
			}
		})
		leave()
	})
}

// tile is a block of the product held in registers.
type tile struct {
	isa
	sums  [][]vec // by row, then vector
	masks []mask  // by vector
}

func newTile(v isa, rows, vectors int, edge mask) tile {
	t := tile{v, make([][]vec, rows), append(make([]mask, vectors-1), edge)}
	for i := range t.sums {
		for range vectors {
			t.sums[i] = append(t.sums[i], v.vec())
		}
	}
	return t
}

func (t tile) each(dst strided, do func(sum vec, place operand.Mem, m mask)) {
	for i, row := range t.sums {
		for j, sum := range row {
			do(sum, dst.row(i).Offset(j*t.bytes()), t.masks[j])
		}
	}
}

// begin sets the sums to dst when accumulating, and otherwise to zero.
func (t tile) begin(dst, dstRow reg.Register) {
	rows := newStrided(dst, dstRow)
	t.each(rows, func(sum vec, _ operand.Mem, _ mask) { asm.VXORPD(sum, sum, sum) })
	accumulate := asm.Load(asm.Param("accumulate"), asm.GP32())
	asm.TESTL(accumulate, accumulate)
	unless(asm.JZ, func() {
		t.each(rows, func(sum vec, place operand.Mem, m mask) { t.load(sum, place, m) })
	})
}

// step adds the outer product of a column of a and a row of b.
func (t tile) step(a strided, b reg.Register) {
	right := make([]vec, len(t.masks))
	for j, m := range t.masks {
		right[j] = t.load(t.vec(), at(b).Offset(j*t.bytes()), m)
	}
	for i, row := range t.sums {
		left := t.do(asm.VBROADCASTSD, a.row(i))
		for j, sum := range row {
			addProduct(sum, left, right[j])
		}
	}
}

// transpose emits the routine that copies four rows of src, in blocks of 4×4,
// to four columns of dst. Both instruction sets use it.
func transpose() {
	function("transposeAVX2", "func(dst, src *float64, dstRow, srcRow, blocks int)")
	v := isa{lanes: 4}
	src, dst, dstRow := newStrided(integer("src"), stride("srcRow")), integer("dst"), stride("dstRow")
	countDown(integer("blocks"), 1, func() {
		for _, offset := range []int{0, 16} {
			even, odd := v.vec(), v.vec() // two elements each of rows 0 and 2, and of rows 1 and 3
			for i, r := range []vec{even, odd} {
				asm.VBROADCASTF128(src.row(i).Offset(offset), r)
				asm.VINSERTF128(operand.U8(1), src.row(i+2).Offset(offset), r, r)
			}
			for _, unpack := range []func(...operand.Op){asm.VUNPCKLPD, asm.VUNPCKHPD} {
				v.store(at(dst), v.do(unpack, even, odd), nil)
				asm.ADDQ(dstRow, dst)
			}
		}
		src.advance(operand.U8(32))
	})
	leave()
}
