/* usage: startup OURS THEIRS
 *
 * Runs two programs in turns, and prints the time and the memory that each takes. It is in C since
 * a child's peak memory counts from its parent's. */
#include <err.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 31, MEDIAN = ROUNDS / 2 };

typedef struct costs {
    double milliseconds[ROUNDS], megabytes[ROUNDS];
} costs;

static double now_in_milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void run(char *program, costs *into, int round) {
    const double start = now_in_milliseconds();
    pid_t child;
    const int error = posix_spawn(&child, program, NULL, NULL, (char *[]){program, NULL}, environ);
    if (error) errx(EXIT_FAILURE, "cannot start %s: %s", program, strerror(error));
    int status;
    struct rusage usage;
    if (wait4(child, &status, 0, &usage) != child || status != 0)
        errx(EXIT_FAILURE, "%s failed", program);
    into->milliseconds[round] = now_in_milliseconds() - start;
    into->megabytes[round] = (double)usage.ru_maxrss * 1024 / 1e6;
}

static int ascending(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static void print_row(const char *title, double ours, double theirs) {
    printf("%-24s%12.1f%12.1f%9.1fx\n", title, ours, theirs, theirs / ours);
}

int main(int argc, char **argv) {
    if (argc != 3) errx(EXIT_FAILURE, "usage: startup OURS THEIRS");
    costs sides[2];
    for (int side = 0; side < 2; side++) run(argv[1 + side], &sides[side], 0); /* reads the files */
    for (int round = 0; round < ROUNDS; round++)
        for (int side = 0; side < 2; side++) run(argv[1 + side], &sides[side], round);
    for (int side = 0; side < 2; side++) {
        qsort(sides[side].milliseconds, ROUNDS, sizeof(double), ascending);
        qsort(sides[side].megabytes, ROUNDS, sizeof(double), ascending);
    }
    printf("%-24s%12s%12s%10s\n", "", "libdispatch", "libtorch", "ratio");
    print_row("least time, ms", sides[0].milliseconds[0], sides[1].milliseconds[0]);
    print_row("median time, ms", sides[0].milliseconds[MEDIAN], sides[1].milliseconds[MEDIAN]);
    print_row("peak memory, MB", sides[0].megabytes[MEDIAN], sides[1].megabytes[MEDIAN]);
}
