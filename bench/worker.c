/* Runs one row on one side, for compare.py.
 *
 *     worker                    prints the library's name and version
 *     worker ROW OPERAND...     takes operands such as input:3x1, parameter:4 or labels:64
 *
 * With a row, it prints the tensors that two calls leave, one on each line, and an empty line. Then
 * for each count that it reads it makes that many calls, and prints how many seconds they took. */
#include "side.h"

#include <err.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { CLASSES = 10, MOST_REPORTED_WHOLE = 500000, REPORTED_ONE_IN = 17 };

static int64_t count_elements(const int64_t *sizes, int ndim) {
    int64_t count = 1;
    for (int dim = 0; dim < ndim; dim++) count *= sizes[dim];
    return count;
}

void report_tensor(const int64_t *sizes, int ndim, const float *values) {
    for (int dim = 0; dim < ndim; dim++) printf("%s%" PRId64, dim ? "x" : "", sizes[dim]);
    putchar(':');
    const int64_t count = count_elements(sizes, ndim);
    const int64_t step = count > MOST_REPORTED_WHOLE ? REPORTED_ONE_IN : 1;
    for (int64_t i = 0; i < count; i += step) printf(" %.9g", values[i]);
    putchar('\n');
}

static operand_kind parse_kind(const char *name) {
    if (strcmp(name, "input") == 0) return INPUT;
    if (strcmp(name, "parameter") == 0) return PARAMETER;
    if (strcmp(name, "labels") == 0) return LABELS;
    if (strcmp(name, "places") == 0) return PLACES;
    errx(EXIT_FAILURE, "'%s' is no kind of operand", name);
}

/* Both sides draw the same values. Parameters are scaled as a linear layer's are. */
static float draw(operand_kind kind, int64_t last_size) {
    if (kind == LABELS) return (float)floor(CLASSES * drand48());
    if (kind == PLACES) return (float)floor(SPARSE_SIDE * drand48());
    return (float)((2 * drand48() - 1) / (kind == PARAMETER ? sqrt((double)last_size) : 1));
}

static operand make_operand(char *text) {
    operand made = {.kind = parse_kind(strsep(&text, ":"))};
    int64_t size = 1;
    while (text) {
        size = strtoll(strsep(&text, "x"), NULL, 10);
        if (size < 1 || made.ndim == MAX_DIMS)
            errx(EXIT_FAILURE, "an operand has at most %d sizes, all positive", MAX_DIMS);
        made.sizes[made.ndim++] = size;
    }
    const int64_t count = count_elements(made.sizes, made.ndim);
    made.values = calloc((size_t)count, sizeof *made.values);
    if (!made.values) err(EXIT_FAILURE, "an operand of %" PRId64 " elements", count);
    for (int64_t i = 0; i < count; i++) made.values[i] = draw(made.kind, size);
    return made;
}

static void prepare(const char *row, char **texts, int count) {
    if (count > MAX_OPERANDS) errx(EXIT_FAILURE, "a row has at most %d operands", MAX_OPERANDS);
    operand operands[MAX_OPERANDS];
    srand48(1);
    for (int i = 0; i < count; i++) operands[i] = make_operand(texts[i]);
    side_prepare(row, operands, count);
    for (int i = 0; i < count; i++) free(operands[i].values);
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        side_describe();
        return 0;
    }
    prepare(argv[1], argv + 2, argc - 2);

    /* The first call goes through the timed loop, so that what it changes is compared too. */
    side_repeat(1);
    side_report();
    putchar('\n');

    for (char line[32]; fflush(stdout) == 0 && fgets(line, sizeof line, stdin);) {
        const int64_t count = strtoll(line, NULL, 10);
        const double start = seconds();
        side_repeat(count);
        printf("%.9f\n", seconds() - start);
    }
}
