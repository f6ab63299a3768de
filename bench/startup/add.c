/* Adds two vectors, and ends. */
#include <libdispatch/libdispatch.h>

int main(void) {
    DP_SCOPE;
    const dp_tensor *sum = dp_add(dp_ones(DP_INTS(4)), dp_ones(DP_INTS(4)));
    return sum && ((const float *)dp_data(sum))[3] == 2 ? 0 : 1;
}
