/* Times my::vector_add beside the built-in add, on each device that is present. */
#include "my_ops.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

typedef dp_tensor *binary(const dp_tensor *self, const dp_tensor *other);

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* Nanoseconds for each call, with the wait for the device; NaN if one fails. */
static double time_calls(binary *add, const dp_tensor *x, const dp_tensor *y) {
    const int calls = dp_numel(x) > 100000 ? 10 : 2000;
    const double start = now();
    for (int i = 0; i < calls; i++) {
        dp_tensor *sum = add(x, y);
        if (!sum) return NAN;
        dp_release(sum);
    }
    return dp_synchronize(dp_device_of(x)) == DP_OK ? (now() - start) * 1e9 / calls : NAN;
}

/* The two take turns, so that they meet the same conditions. Each keeps its best round. */
static bool compare(dp_device device, int64_t length) {
    DP_SCOPE;
    dp_tensor *x = dp_ones_ex(DP_INTS(length), (dp_options){.device = device}), *y = dp_clone(x);
    double custom = INFINITY, built_in = INFINITY;
    for (int round = 0; round < 10; round++) {
        const double first = time_calls(my_vector_add, x, y), second = time_calls(dp_add, x, y);
        if (isnan(first) || isnan(second)) return false;
        custom = first < custom ? first : custom;
        built_in = second < built_in ? second : built_in;
    }
    printf("%-6s %9" PRId64 " %12.0f %12.0f %6.2f\n", device.type == DP_CUDA ? "cuda" : "cpu",
           length, custom, built_in, custom / built_in);
    return true;
}

int main(void) {
    printf("%-6s %9s %12s %12s %6s\n", "device", "floats", "custom ns", "built-in ns", "ratio");
    for (dp_device device = dp_cpu(); device.type <= DP_CUDA && dp_device_count(device.type) > 0;
         device.type++) {
        for (int64_t length = 4; length <= 1 << 22; length *= 1024) {
            if (compare(device, length)) continue;
            fprintf(stderr, "%s\n", dp_error_message());
            return 1;
        }
    }
}
