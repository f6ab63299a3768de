/* What test_debug_variables.py runs as `scenes <scene>`. */
#include <libdispatch/libdispatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static dp_tensor *number(double value) {
    return dp_full(DP_INTS(1, 1), dp_float(value));
}

static bool train(void) {
    DP_SCOPE;
    DP_RANGE("step");
    dp_tensor *w = dp_require_grad(number(2));
    return dp_backward(dp_sum(dp_relu(dp_linear(number(3), w, dp_ones(DP_INTS(1)))))) == DP_OK;
}

static bool name_ranges(void) {
    DP_RANGE("a \"quote\", a \\ and a\nline \x01");
    DP_RANGE("caf\xc3\xa9, and no UTF-8: \xff\xed\xa0\x80");
    return true;
}

static bool make_nan(void) {
    DP_SCOPE;
    return dp_exp(dp_log(number(-1)));
}

/* The first is the process's first call, before the variables have been read. */
static bool ignore_failures(void) {
    DP_SCOPE;
    const bool has_failed = dp_numel(DP_NONE) < 0;
    return has_failed && !dp_relu(dp_mm(number(1), dp_ones(DP_INTS(2, 2))));
}

static dp_tensor *held;

static bool leak(void) {
    DP_SCOPE;
    held = dp_keep(dp_exp(number(1)));
    return held;
}

static void release_held(void) {
    dp_release(held);
}

static bool release_at_exit(void) {
    return atexit(release_held) == 0 && leak();
}

static bool move_away(void) {
    return train() && chdir("/") == 0;
}

static bool profile_itself(void) {
    if (!train() || dp_profile_stop() || dp_profile_start(0) != DP_OK || !make_nan()) return false;
    dp_profile *own = dp_profile_stop();
    const bool is_written = dp_profile_write_table(own, "own.txt", DP_BY_TIME, 0) == DP_OK;
    dp_profile_destroy(own);
    return is_written;
}

static bool fork_a_child(void) {
    if (!train()) return false;
    const pid_t child = fork();
    if (child == 0) exit(!leak());
    int status;
    return waitpid(child, &status, 0) == child && status == 0;
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        bool (*play)(void);
    } scenes[] = {{"train", train},       {"names", name_ranges},  {"nan", make_nan},
                  {"leak", leak},         {"move", move_away},     {"tidy", release_at_exit},
                  {"fork", fork_a_child}, {"own", profile_itself}, {"fail", ignore_failures}};
    for (size_t i = 0; argc == 2 && i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(argv[1], scenes[i].name) == 0 && scenes[i].play())
            return printf("%d", getpid()) < 0;
    fprintf(stderr, "the scene failed: %s\n", dp_error_message());
    return 1;
}
