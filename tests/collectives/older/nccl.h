/* The installed nccl.h without ncclBfloat16, which versions before 2.24 hide from C. */
#pragma GCC system_header
#define ncclBfloat16 hidden_from_c
#include_next <nccl.h>
#undef ncclBfloat16
