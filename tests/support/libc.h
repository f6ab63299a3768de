/* What not every C library has. */
#ifndef DP_TESTS_LIBC_H
#define DP_TESTS_LIBC_H

#include <stdint.h>

/* gettid, which glibc has only from 2.30. */
int thread_id(void);

/* The bytes that malloc has handed out. It skips the case on musl, which does not tell. */
int64_t heap_bytes_in_use(void);

/* Skips the case on musl, which declares these functions and does not define them. */
void need_ucontext(void);

#ifndef __GLIBC__
#pragma weak getcontext
#pragma weak makecontext
#pragma weak swapcontext
#endif

#endif
