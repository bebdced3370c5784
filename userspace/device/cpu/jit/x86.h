/* SPDX-License-Identifier: MIT */
/* Encodes the few x86-64 instructions that generated loops use. */
#ifndef HOD_USERSPACE_DEVICE_CPU_JIT_X86_H
#define HOD_USERSPACE_DEVICE_CPU_JIT_X86_H

#include "compiler/base/arena.h"

/* As Intel's manual gives them: the implied prefix, the opcode's map and its byte. */
#define VEX(prefix, map, byte) (VEX_##prefix << 12 | VEX_##map << 8 | (byte))
enum {
	VEX_NP = 0,
	VEX_66 = 1,
	VEX_F3 = 2,
	VEX_0F = 1,
	VEX_0F38 = 2,
	VEX_0F3A = 3,
	VEX_W1 = 1 << 16,
	VEX_128 = 1 << 17,
	VEX_IMMEDIATE = 1 << 18,
	VEX_COMMUTES = 1 << 19,
};

enum hod_x86_opcode {
	VADDPS = VEX(NP, 0F, 0x58) | VEX_COMMUTES,
	VBLENDVPS = VEX(66, 0F3A, 0x4a) | VEX_IMMEDIATE,
	VCMPPS = VEX(NP, 0F, 0xc2) | VEX_IMMEDIATE,
	VCVTDQ2PS = VEX(NP, 0F, 0x5b),
	VCVTPH2PS = VEX(66, 0F38, 0x13),
	VCVTPS2PH = VEX(66, 0F3A, 0x1d) | VEX_IMMEDIATE,
	VCVTTPS2DQ = VEX(F3, 0F, 0x5b),
	VDIVPS = VEX(NP, 0F, 0x5e),
	VEXTRACTI128 = VEX(66, 0F3A, 0x39) | VEX_IMMEDIATE,
	VFMADD231PS = VEX(66, 0F38, 0xb8) | VEX_COMMUTES,
	VMAXPS = VEX(NP, 0F, 0x5f),
	VMINPS = VEX(NP, 0F, 0x5d),
	VMOVNTPS = VEX(NP, 0F, 0x2b),
	VMOVUPS_LOAD = VEX(NP, 0F, 0x10),
	VMOVUPS_STORE = VEX(NP, 0F, 0x11),
	VMULPS = VEX(NP, 0F, 0x59) | VEX_COMMUTES,
	VPACKUSDW = VEX(66, 0F38, 0x2b),
	VPACKUSWB = VEX(66, 0F, 0x67),
	VPADDD = VEX(66, 0F, 0xfe) | VEX_COMMUTES,
	VPAND = VEX(66, 0F, 0xdb) | VEX_COMMUTES,
	VPBLENDD = VEX(66, 0F3A, 0x02) | VEX_IMMEDIATE,
	VPCMPEQD = VEX(66, 0F, 0x76) | VEX_COMMUTES,
	VPCMPGTD = VEX(66, 0F, 0x66),
	VPERMQ = VEX(66, 0F3A, 0x00) | VEX_W1 | VEX_IMMEDIATE,
	VPMAXSD = VEX(66, 0F38, 0x3d) | VEX_COMMUTES,
	VPMAXUD = VEX(66, 0F38, 0x3f) | VEX_COMMUTES,
	VPMINSD = VEX(66, 0F38, 0x39) | VEX_COMMUTES,
	VPMINUD = VEX(66, 0F38, 0x3b) | VEX_COMMUTES,
	VPMOVSXBD = VEX(66, 0F38, 0x21),
	VPMOVSXWD = VEX(66, 0F38, 0x23),
	VPMOVZXBD = VEX(66, 0F38, 0x31),
	VPMOVZXWD = VEX(66, 0F38, 0x33),
	VPMULDQ = VEX(66, 0F38, 0x28) | VEX_COMMUTES,
	VPMULLD = VEX(66, 0F38, 0x40) | VEX_COMMUTES,
	VPMULUDQ = VEX(66, 0F, 0xf4) | VEX_COMMUTES,
	VPOR = VEX(66, 0F, 0xeb) | VEX_COMMUTES,
	VPSHUFD = VEX(66, 0F, 0x70) | VEX_IMMEDIATE,
	VPSLLVD = VEX(66, 0F38, 0x47),
	VPSRAVD = VEX(66, 0F38, 0x46),
	VPSRLVD = VEX(66, 0F38, 0x45),
	VPSUBD = VEX(66, 0F, 0xfa),
	VPXOR = VEX(66, 0F, 0xef) | VEX_COMMUTES,
	VROUNDPS = VEX(66, 0F3A, 0x08) | VEX_IMMEDIATE,
	VSQRTPS = VEX(NP, 0F, 0x51),
	VSUBPS = VEX(NP, 0F, 0x5c),
};

/* Immediates of VCMPPS, and of VROUNDPS and VCVTPS2PH. */
enum {
	CMP_EQ = 0x00,
	CMP_UNORDERED = 0x03,
	CMP_NE = 0x04,
	CMP_ORDERED = 0x07,
	CMP_LT = 0x11,
	CMP_LE = 0x12,
	CMP_GE = 0x1d,
	ROUND_EVEN = 0x08,
	ROUND_DOWN = 0x09,
	ROUND_UP = 0x0a,
};

/* On 64 bits; the first operand is a register. */
enum hod_x86_integer_opcode {
	X86_ADD_TO = 0x01,
	X86_ADD = 0x03,
	X86_XOR = 0x33,
	X86_CMP = 0x3b,
	X86_MOV = 0x8b,
	X86_LEA = 0x8d,
};

enum hod_x86_register {
	RAX,
	RCX,
	RDX,
	RBX,
	RSP,
	RBP,
	RSI,
	RDI,
	R8,
	R9,
	R10,
	R11,
	R12,
	R13,
	R14,
	R15,
};

/* Register @base; the memory at @base + RAX * @scale + @offset; or byte @offset of the code. */
struct hod_x86_place {
	enum {
		X86_REGISTER,
		X86_MEMORY,
		X86_CODE
	} kind;
	int base;
	int scale;
	int offset;
};

struct hod_x86_code {
	struct hod_arena *arena;
	HOD_VEC(uint8_t) bytes;
};

static inline struct hod_x86_place hod_x86_register(int number)
{
	return (struct hod_x86_place){ X86_REGISTER, number, 0, 0 };
}

static inline struct hod_x86_place hod_x86_memory(int base, int offset)
{
	return (struct hod_x86_place){ X86_MEMORY, base, 0, offset };
}

/* The low @count bytes of @value. */
void hod_x86_bytes(struct hod_x86_code *code, uint32_t value, int count);

/* The operands are the fields ModRM.reg, VEX.vvvv (0 if unused) and ModRM.r/m. */
void hod_x86_vector(struct hod_x86_code *code, int opcode, int reg, int second,
		    struct hod_x86_place place, int immediate);
void hod_x86_integer(struct hod_x86_code *code, enum hod_x86_integer_opcode opcode, int reg,
		     struct hod_x86_place place);
void hod_x86_prefetch(struct hod_x86_code *code, int address);
void hod_x86_push(struct hod_x86_code *code, int reg);
void hod_x86_pop(struct hod_x86_code *code, int reg);
/* To byte @target, if the latest X86_CMP found its register less than its place. */
void hod_x86_jump_if_less(struct hod_x86_code *code, int target);
void hod_x86_enter(struct hod_x86_code *code);
void hod_x86_return(struct hod_x86_code *code);

#endif
