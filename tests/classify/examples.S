// Instructions with the work that they must give, beside instructions=1. Kinds are in the order of kinds.h.
// After a bar: the unit, its mask register and lanes, and the work of one unit.
.intel_syntax noprefix
.section .note.GNU-stack, "", @progbits
.section .rodata

.macro example instruction, work=""
    .asciz "\instruction"
    .asciz "\work"
    .byte 2f - 1f
1:  \instruction
2:
.endm

.globl examples
examples:
// Precision and width
example "addsd xmm0, xmm1", "fp_dp_scalar=1 fp_instructions=1"
example "mulss xmm0, [rax]", "fp_sp_scalar=1 fp_instructions=1 loads=1 load_bytes=4"
example "subpd xmm0, [rax]", "fp_dp_128=1 fp_instructions=1 loads=1 load_bytes=16"
example "vmaxps ymm0, ymm1, ymm2", "fp_sp_256=1 fp_instructions=1"
example "vfmadd231pd zmm0, zmm1, [rax]", "fp_dp_512=2 fp_instructions=1 loads=1 load_bytes=64"
example "vfnmsub213ss xmm0, xmm1, xmm2", "fp_sp_scalar=2 fp_instructions=1"
example "vfmaddsubpd ymm0, ymm1, ymm2, ymm3", "fp_dp_256=2 fp_instructions=1"
example "vhaddpd ymm0, ymm1, ymm2", "fp_dp_256=1 fp_instructions=1"
example "addsubps xmm0, xmm1", "fp_sp_128=1 fp_instructions=1"
example "dppd xmm0, xmm1, 0x31", "fp_dp_128=2 fp_instructions=1"
example "vsqrtpd ymm0, ymm1", "fp_dp_256=1 fp_instructions=1 fp_divides=1"
example "rsqrtss xmm0, xmm1", "fp_sp_scalar=1 fp_instructions=1"
example "vrcp14pd zmm0, zmm1", "fp_dp_512=1 fp_instructions=1"
example "v4fmaddps zmm0, zmm4, [rax]", "fp_sp_512=8 fp_instructions=1 loads=1 load_bytes=16"
example "vaddph ymm0, ymm1, ymm2", "fp_hp_256=1 fp_instructions=1"
example "vdivsh xmm0, xmm1, [rax]", "fp_hp_scalar=1 fp_instructions=1 fp_divides=1 loads=1 load_bytes=2"
example "vfmulcph zmm0, zmm1, zmm2", "fp_hp_512=3 fp_instructions=1"
example "vfcmaddcsh xmm0, xmm1, xmm2", "fp_hp_scalar=8 fp_instructions=1"
example "vdpbf16ps xmm0, xmm1, xmm2", "flops_bf16=16 fp_instructions=1"
example "vdpbf16ps zmm0, zmm1, zmm2", "flops_bf16=64 fp_instructions=1"
example "pfmul mm0, mm1", "fp_sp_scalar=2 fp_instructions=1"
example "fmul qword ptr [rax]", "flops_x87=1 fp_instructions=1 loads=1 load_bytes=8"
example "fsqrt", "flops_x87=1 fp_instructions=1 fp_divides=1"
example "fstp tbyte ptr [rax]", "stores=1 store_bytes=10"
// vaddsd with the length bit set, which scalar instructions ignore
example ".byte 0xc5, 0xf7, 0x58, 0xc2", "fp_dp_scalar=1 fp_instructions=1"

// Not arithmetic, by Intel's definition
example "roundsd xmm0, xmm1, 1"
example "vrangepd zmm0, zmm1, zmm2, 0"
example "vscalefpd zmm0, zmm1, zmm2"
example "vgetexpps zmm0, zmm1"
example "fsin"
example "cmpsd xmm0, xmm1, 1", "fp_compares=1"
example "vcmppd k1{k2}, zmm0, zmm1, 1", "fp_compares=1"
example "cvtsi2sd xmm0, dword ptr [rax]", "fp_conversions=1 loads=1 load_bytes=4"
example "vcvtps2ph [rax], zmm0, 0", "fp_conversions=1 stores=1 store_bytes=32"

// Embedded rounding and suppressed exceptions reuse the length bits
example "vaddpd zmm0, zmm1, zmm2, {rn-sae}", "fp_dp_512=1 fp_instructions=1"
example "vaddpd zmm0, zmm1, zmm2, {rd-sae}", "fp_dp_512=1 fp_instructions=1"
example "vfmadd132ps zmm0, zmm1, zmm2, {rz-sae}", "fp_sp_512=2 fp_instructions=1"
example "vminpd zmm0, zmm1, zmm2, {sae}", "fp_dp_512=1 fp_instructions=1"
example "vaddph zmm0, zmm1, zmm2, {rn-sae}", "fp_hp_512=1 fp_instructions=1"
example "vmulsd xmm0, xmm1, xmm2, {ru-sae}", "fp_dp_scalar=1 fp_instructions=1"

// Broadcasts
example "vmulpd zmm0, zmm1, [rax]{1to8}", "fp_dp_512=1 fp_instructions=1 loads=1 load_bytes=8"
example "vaddph zmm0, zmm1, [rax]{1to32}", "fp_hp_512=1 fp_instructions=1 loads=1 load_bytes=2"
example "vfmulcph zmm0, zmm1, [rax]{1to16}", "fp_hp_512=3 fp_instructions=1 loads=1 load_bytes=4"
example "vbroadcastsd zmm0, [rax]", "loads=1 load_bytes=8"
example "vbroadcastf32x4 zmm0, [rax]", "loads=1 load_bytes=16"
example "vpbroadcastb ymm0, [rax]", "loads=1 load_bytes=1"
example "movddup xmm0, [rax]", "loads=1 load_bytes=8"
example "vpmovzxbd zmm0, [rax]", "loads=1 load_bytes=16"

// Masks
example "vaddpd zmm0{k1}, zmm1, zmm2", "fp_dp_512=1 fp_instructions=1 | off k1 8 flops_dp_masked_off=1"
example "vfmadd231ps ymm0{k7}{z}, ymm1, [rax]", "fp_sp_256=2 fp_instructions=1 loads=1 load_bytes=32 | off k7 8 flops_sp_masked_off=2"
example "vmulsd xmm0{k2}, xmm1, xmm2", "fp_dp_scalar=1 fp_instructions=1 | off k2 1 flops_dp_masked_off=1"
example "vsubph zmm0{k3}, zmm1, zmm2, {rd-sae}", "fp_hp_512=1 fp_instructions=1 | off k3 32 flops_hp_masked_off=1"
example "vfmaddcph xmm0{k1}, xmm1, xmm2", "fp_hp_128=4 fp_instructions=1 | off k1 4 flops_hp_masked_off=8"
example "vmovupd zmm0{k1}{z}, [rax]", "loads=1 load_bytes=64"
example "vmovupd [rax]{k1}, zmm0", "stores=1 store_bytes=64"
example "vcompresspd [rax]{k1}, ymm0", "stores=1 store_bytes=32"
example "vmaskmovpd [rax], ymm1, ymm0", "stores=1 store_bytes=32"
example "maskmovdqu xmm0, xmm1", "stores=1 store_bytes=16"

// Gathers and scatters
example "vgatherdpd ymm0, [rax+xmm1*8], ymm12", "loads=1 | signs v12 4x8 load_bytes=8"
example "vgatherqps xmm0, [rax+ymm1*4], xmm2", "loads=1 | signs v2 4x4 load_bytes=4"
example "vpgatherqd xmm0, [rax+xmm1*4], xmm3", "loads=1 | signs v3 2x4 load_bytes=4"
example "vpgatherdd ymm0, [rax+ymm1*4], ymm15", "loads=1 | signs v15 8x4 load_bytes=4"
example "vgatherdps zmm0{k1}, [rax+zmm1*4]", "loads=1 | on k1 16 load_bytes=4"
example "vpgatherdq xmm0{k5}, [rax+xmm1*8]", "loads=1 | on k5 2 load_bytes=8"
example "vscatterqps [rax+zmm1*4]{k2}, ymm0", "stores=1 | on k2 8 store_bytes=4"
example "vgatherpf0dps [rax+zmm1*4]{k1}"

// Integers
example "add [rax], ecx", "int_ops=1 loads=1 stores=1 load_bytes=4 store_bytes=4"
example "cmp byte ptr [rax], 0", "int_ops=1 loads=1 load_bytes=1"
example "idiv rcx", "int_divides=1 int_ops=1"
example "lea rax, [rbx+rcx*8]", "int_ops=1"
example "cmovz rax, [rbx]", "loads=1 load_bytes=8"
example "movabs eax, [0x1122334455]", "loads=1 load_bytes=4"
example "vpaddd zmm0{k1}, zmm1, zmm2", "vector_int_ops=1"
example "xorps xmm0, xmm0", "vector_int_ops=1"
example "pshufb xmm0, xmm1"
example "lock xadd [rax], rcx", "int_ops=1 loads=1 stores=1 load_bytes=8 store_bytes=8 atomics=1"
example "lock cmpxchg16b [rax]", "int_ops=1 loads=1 stores=1 load_bytes=16 store_bytes=16 atomics=1"
example "xchg [rax], ecx", "loads=1 stores=1 load_bytes=4 store_bytes=4 atomics=1"
example "xchg rbx, rcx"

// The stack, and control
example "push rax", "stores=1 store_bytes=8"
example "push qword ptr [rax]", "loads=1 stores=1 load_bytes=8 store_bytes=8"
example "popfq", "loads=1 load_bytes=8"
example "enter 16, 0", "stores=1 store_bytes=8"
example "enter 16, 3", "loads=2 stores=4 load_bytes=16 store_bytes=32"
example "leave", "loads=1 load_bytes=8"
example "call .", "stores=1 store_bytes=8 branches=1 calls=1"
example "call [rax]", "loads=1 stores=1 load_bytes=8 store_bytes=8 branches=1 calls=1"
example "rep ret", "loads=1 load_bytes=8 branches=1"
example "notrack jmp [rax]", "loads=1 load_bytes=8 branches=1"
example "jnz .", "branches=1 conditional_branches=1"
example "loop .", "branches=1 conditional_branches=1"
example "xbegin ."
example "syscall", "system_calls=1"
example "int 0x80", "system_calls=1"
example "int3"

// Strings
example "movsq", "loads=1 stores=1 load_bytes=8 store_bytes=8"
example "cmpsd", "loads=2 load_bytes=8"
example "rep movsb", "loads=1 stores=1 | repeat load_bytes=1 store_bytes=1"
example "repne movsw", "loads=1 stores=1 | repeat load_bytes=2 store_bytes=2"
example "rep stosq", "stores=1 | repeat store_bytes=8"
example "repne scasb", "loads=1 | repeat load_bytes=1"
example "repe cmpsd", "loads=2 | repeat load_bytes=8"

// Addresses without an access
example "nop dword ptr [rax+rax]"
example "endbr64"
example "prefetcht0 [rax]"
example "prefetchw [rax]"
example "clflush [rax]"
example "clwb [rax]"
example "pause"

// Processor state, and tiles
example "fxsave [rax]", "stores=1 store_bytes=512"
example "xsave [rax]", "stores=1 store_bytes=576"
example "xsavec [rax]", "stores=1 store_bytes=576"
example "xrstor [rax]", "loads=1 load_bytes=576"
example "clzero", "stores=1 store_bytes=64"
example "ldtilecfg [rax]", "tile_instructions=1 loads=1 load_bytes=64"
example "tileloadd tmm0, [rax+rbx]", "tile_instructions=1 loads=1 load_bytes=1024"
example "tdpbf16ps tmm0, tmm1, tmm2", "tile_instructions=1"
.byte 0
