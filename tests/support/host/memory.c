/* The test backend's memory, and its copies. */
#include "support/host/driver.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { ALIGNMENT = 256, POISONED_BYTES = 1 << 16 };

/* The size is kept in front of the memory. Floats that nothing has written yet are NaN. */
static void *hand_out(char *start, size_t bytes, _Atomic int64_t *total) {
    if (!start || start == MAP_FAILED) abort();
    host_backend.has_context[current_host_device] = true;
    *total += *(int64_t *)start = (int64_t)bytes;
    return memset(start + ALIGNMENT, 0xff, (size_t)dp_min_i64((int64_t)bytes, POISONED_BYTES));
}

static int64_t size_of(void *memory) {
    return *(int64_t *)((char *)memory - ALIGNMENT);
}

dp_status host_allocate(size_t bytes, void **memory) {
    if ((int64_t)bytes > host_backend.capacity - host_backend.allocated)
        return DP_FAIL(DP_ERROR_MEMORY, "the test device is full");
    char *start = aligned_alloc(ALIGNMENT, (bytes / ALIGNMENT + 2) * ALIGNMENT);
    *memory = hand_out(start, bytes, &host_backend.allocated);
    return DP_OK;
}

void host_free(void *memory) {
    LOCK_BACKEND;
    if (has_capture(current_host_device)) forbid("freeing memory during a capture");
    wait_for_device(current_host_device);
    host_backend.allocated -= size_of(memory);
    free((char *)memory - ALIGNMENT);
}

dp_status host_allocate_pinned(size_t bytes, void **memory) {
    char *start =
        mmap(NULL, ALIGNMENT + bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *memory = hand_out(start, bytes, &host_backend.pinned);
    return DP_OK;
}

/* It waits for nothing, and a copy that runs later crashes. */
void host_free_pinned(void *memory) {
    LOCK_BACKEND;
    if (has_capture(0) || has_capture(1)) forbid("freeing pinned memory during a capture");
    const int64_t bytes = size_of(memory);
    host_backend.pinned -= bytes;
    munmap((char *)memory - ALIGNMENT, (size_t)(ALIGNMENT + bytes));
}

typedef struct transfer {
    void *to;
    const void *from;
    size_t bytes;
    void *staged; /* the source, if it is the transfer's own */
} transfer;

static void run_transfer(const void *arguments) {
    const transfer *each = arguments;
    memmove(each->to, each->from, each->bytes);
    free(each->staged);
}

static dp_status launch_transfer(transfer what, void *stream) {
    return host_launch(stream,
                       (task){.run = run_transfer, .arguments = &what, .bytes = sizeof what});
}

dp_status host_copy_pinned(void *to, const void *from, size_t bytes,
                           DP_UNUSED dp_direction direction, void *stream) {
    return launch_transfer((transfer){to, from, bytes, NULL}, stream);
}

static dp_status check_not_capturing(void *stream) {
    LOCK_BACKEND;
    queue *found;
    DP_TRY(find_queue(stream, &found));
    return found->capture ? forbid("capturing a copy to or from ordinary memory") : DP_OK;
}

dp_status host_copy(void *to, const void *from, size_t bytes, dp_direction direction,
                    void *stream) {
    if (direction != DP_DEVICE_TO_DEVICE) DP_TRY(check_not_capturing(stream));
    void *staged = direction == DP_HOST_TO_DEVICE ? memcpy(new_record(bytes), from, bytes) : NULL;
    return launch_transfer((transfer){to, staged ? staged : from, bytes, staged}, stream);
}
