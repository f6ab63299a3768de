#include "options.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

dp_device choose_device(const char *name) {
    if (name && strcmp(name, "cpu") == 0) return dp_cpu();
    if (name && strcmp(name, "cuda") != 0)
        errx(EXIT_USAGE, "--device is '%s'; it takes cpu or cuda", name);
    if (dp_device_count(DP_CUDA) > 0) return dp_cuda(0);
    if (name) FAIL("%s", dp_error_message());
    dp_error_clear();
    return dp_cpu();
}

dp_dtype parse_dtype(const char *name) {
    if (strcmp(name, "f32") == 0) return DP_F32;
    if (strcmp(name, "bf16") == 0) return DP_BF16;
    errx(EXIT_USAGE, "--dtype is '%s'; it takes f32 or bf16", name);
}

int64_t parse_integer(const char *option, const char *digits, int least, int64_t most) {
    char *end;
    errno = 0;
    const int64_t value = strtoll(digits, &end, 10);
    if (end == digits || *end || errno || value < least || value > most)
        errx(EXIT_USAGE, "%s is '%s'; it takes an integer from %d to %" PRId64, option, digits,
             least, most);
    return value;
}

double parse_number(const char *option, const char *digits, int most) {
    char *end;
    const double value = strtod(digits, &end);
    if (end == digits || *end || !(value >= 0 && value <= most))
        errx(EXIT_USAGE, "%s is '%s'; it takes a number from 0 to %d", option, digits, most);
    return value;
}
