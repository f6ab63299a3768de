/* Buffers for the limits and for OpenBLAS. Large buffers ask for huge pages, as libdispatch's do,
 * so that libdispatch does not gain on those sides by having fewer TLB misses. */
#include "side.h"

#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

void *allocate_buffer(size_t bytes) {
    const bool is_large = bytes / HUGE_PAGE >= 2;
    void *buffer;
    if (posix_memalign(&buffer, is_large ? HUGE_PAGE : CACHE_LINE, bytes) != 0)
        errx(EXIT_FAILURE, "out of memory");
    if (is_large) madvise(buffer, bytes, MADV_HUGEPAGE);
    return buffer;
}
