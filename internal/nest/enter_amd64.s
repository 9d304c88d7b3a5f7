//go:build unix && !purego

#include "textflag.h"

// func enter(code *byte, frame *float64, slots unsafe.Pointer)
TEXT ·enter(SB), NOSPLIT, $0-24
	MOVQ code+0(FP), AX
	MOVQ frame+8(FP), DI
	MOVQ slots+16(FP), SI
	JMP  AX
