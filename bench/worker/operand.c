/* Every operand is a stretch of one sequence of random numbers, which a worker draws only once:
 * drawing large operands anew would take longer than timing them. pytorch/worker.py has the same
 * sequence. */
#include "operand.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Each operand starts this far after the one before. A prime lines up with no row. */
enum { SHIFT = 1009 };

static float *sequence;
static int64_t drawn;

static float draw(uint32_t index) {
    uint32_t bits = index + 1;
    for (int round = 0; round < 3; round++) bits = (bits ^ bits >> 15) * 0x2c9277b5u;
    return (float)(int32_t)(bits >> 8) * 0x1p-23f - 1;
}

static void draw_until(int64_t end) {
    if (end <= drawn) return;
    float *longer = realloc(sequence, (size_t)end * sizeof *sequence);
    if (!longer) err(EXIT_FAILURE, "the operands");
    for (int64_t i = drawn; i < end; i++) longer[i] = draw((uint32_t)i);
    sequence = longer, drawn = end;
}

static operand with_sizes(char *text) {
    operand made = {.count = 1};
    do {
        const int64_t size = text ? strtoll(strsep(&text, "x"), NULL, 10) : 0;
        if (size < 1 || made.ndim == MAX_DIMS)
            errx(EXIT_FAILURE, "an operand has from 1 to %d sizes, all positive", MAX_DIMS);
        made.sizes[made.ndim++] = size;
        made.count *= size;
    } while (text);
    return made;
}

static void fill(operand *made, const char *kind, float *uniform) {
    const bool is_weight = strcmp(kind, "weight") == 0 || strcmp(kind, "parameter") == 0;
    made->needs_grad = strcmp(kind, "leaf") == 0 || strcmp(kind, "parameter") == 0;
    made->is_transposed = strcmp(kind, "transposed") == 0;
    made->is_index = strncmp(kind, "below", strlen("below")) == 0;
    const bool is_positive = strcmp(kind, "positive") == 0;
    made->owns_values = is_weight || is_positive || made->is_index;
    if (!made->owns_values && !made->needs_grad && !made->is_transposed &&
        strcmp(kind, "input") != 0)
        errx(EXIT_FAILURE, "'%s' is no kind of operand", kind);

    made->values = made->owns_values ? malloc((size_t)made->count * sizeof(float)) : uniform;
    if (!made->values) err(EXIT_FAILURE, "the operands");
    if (is_weight) {
        const float scale = (float)(1 / sqrt((double)made->sizes[made->ndim - 1]));
        for (int64_t i = 0; i < made->count; i++) made->values[i] = uniform[i] * scale;
    } else if (is_positive) {
        for (int64_t i = 0; i < made->count; i++) made->values[i] = fabsf(uniform[i]);
    } else if (made->is_index) {
        const double bound = strtod(kind + strlen("below"), NULL);
        for (int64_t i = 0; i < made->count; i++)
            made->values[i] = (float)floor((uniform[i] + 1.0) / 2 * bound);
    }
}

int make_operands(char *words, operand *operands) {
    const char *kinds[MAX_OPERANDS];
    int64_t count = 0;
    for (; words; count++) {
        if (count == MAX_OPERANDS) errx(EXIT_FAILURE, "there are over %d operands", MAX_OPERANDS);
        char *word = strsep(&words, " ");
        kinds[count] = strsep(&word, ":");
        operands[count] = with_sizes(strsep(&word, ":"));
        operands[count].is_channels_last = word != NULL;
        if (word && strcmp(word, "channels_last") != 0)
            errx(EXIT_FAILURE, "'%s' is no format", word);
        draw_until(count * SHIFT + operands[count].count);
    }
    for (int64_t i = 0; i < count; i++) fill(&operands[i], kinds[i], sequence + i * SHIFT);
    return (int)count;
}

void free_operands(operand *operands, int count) {
    for (int i = 0; i < count; i++)
        if (operands[i].owns_values) free(operands[i].values);
}
