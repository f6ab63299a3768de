#include "support/libc.h"

#include "support/harness.h"
#include <malloc.h>
#include <sys/syscall.h>
#include <unistd.h>

int thread_id(void) {
    return (int)syscall(SYS_gettid);
}

#ifdef __GLIBC__

int64_t heap_bytes_in_use(void) {
#if __GLIBC_PREREQ(2, 33)
    const struct mallinfo2 heap = mallinfo2();
#else
    const struct mallinfo heap = mallinfo();
#endif
    return (int64_t)heap.uordblks + (int64_t)heap.hblkhd;
}

void need_ucontext(void) {}

#else

int64_t heap_bytes_in_use(void) {
    skip_because("this C library has no mallinfo");
}

void need_ucontext(void) {
    skip_because("this C library has no makecontext");
}

#endif
