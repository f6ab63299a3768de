/* Parses the equation of an einsum, and checks it against the operands. */
#include "ops/matmul/equation.h"

#include <inttypes.h>

static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/* The text of one operand, or of the output. */
typedef struct term {
    dp_subscripts named;
    int ellipsis; /* how many letters come before it; -1 if there is none */
} term;

static dp_text label_text(int label) {
    return label < DP_LETTER_COUNT ? (dp_text){{'\'', letters[label], '\''}} : (dp_text){"'...'"};
}

static dp_status fail_on_rank(void) {
    return DP_FAIL(DP_ERROR_SHAPE, "the equation gives a tensor more than %d dimensions",
                   DP_MAX_DIMS);
}

static dp_status read_term(term *read, const char *text, const char *end) {
    *read = (term){.ellipsis = -1};
    for (; text < end; text++) {
        const char *letter = strchr(letters, *text);
        if (letter) {
            if (read->named.count == DP_MAX_DIMS) return fail_on_rank();
            read->named.labels[read->named.count++] = (uint8_t)(letter - letters);
        } else if (read->ellipsis < 0 && strncmp(text, "...", 3) == 0) {
            read->ellipsis = read->named.count;
            text += 2;
        } else if (*text != ' ') {
            return DP_FAIL(DP_ERROR_ARGUMENT,
                           "the equation is wrong at \"%.20s\"; a tensor's subscripts are letters, "
                           "and at most one '...'",
                           text);
        }
    }
    return DP_OK;
}

/* Puts `covered` dimensions in the place of the term's ellipsis, if it has one. */
static dp_status spell_out(dp_subscripts *subscripts, const term *read, int covered) {
    *subscripts = read->named;
    if (read->ellipsis < 0) return DP_OK;
    if (subscripts->count + covered > DP_MAX_DIMS) return fail_on_rank();
    uint8_t *gap = subscripts->labels + read->ellipsis;
    memmove(gap + covered, gap, (size_t)(subscripts->count - read->ellipsis));
    for (int i = 0; i < covered; i++) gap[i] = (uint8_t)(DP_LABEL_COUNT - covered + i);
    subscripts->count += covered;
    return DP_OK;
}

/* A size of 1 broadcasts between operands, but not along the diagonal of one. */
static dp_status note_sizes(dp_equation *equation, int operand, const dp_tensor *tensor) {
    const dp_subscripts *subscripts = &equation->operands[operand];
    const int64_t *own = tensor->impl->sizes;
    for (int dim = 0; dim < subscripts->count; dim++) {
        const int label = subscripts->labels[dim], first = dp_dim_of_label(subscripts, label);
        const int64_t known = first < dim ? own[first] : equation->sizes[label];
        if (own[dim] != known && (first < dim || (own[dim] != 1 && known != 1)))
            return DP_FAIL(DP_ERROR_SHAPE,
                           "tensor %d has shape %s, where %s has size %" PRId64
                           "; before, it has size %" PRId64,
                           operand, DP_SHAPE(tensor), label_text(label).text, own[dim], known);
        if (own[dim] != 1) equation->sizes[label] = own[dim];
    }
    return DP_OK;
}

/* `uses` counts how often each label is written. */
static dp_status read_operands(dp_equation *equation, const char *text, const char *end,
                               dp_tensors tensors, int *uses) {
    int64_t count = 1;
    for (const char *each = text; each < end; each++) count += *each == ',';
    if (count != tensors.count)
        return DP_FAIL(DP_ERROR_ARGUMENT,
                       "the equation has subscripts for %" PRId64 " tensors, but there are %d",
                       count, tensors.count);
    for (int i = 0; i < tensors.count; i++) {
        const dp_tensor *tensor = tensors.tensors[i];
        const char *stop = i + 1 < tensors.count ? strchr(text, ',') : end;
        term read;
        DP_TRY(read_term(&read, text, stop));
        const int covered = tensor->impl->ndim - read.named.count;
        if (covered < 0 || (covered > 0 && read.ellipsis < 0))
            return DP_FAIL(DP_ERROR_SHAPE,
                           "tensor %d has shape %s, but its subscripts are \"%.*s\"", i,
                           DP_SHAPE(tensor), (int)(stop - text), text);
        DP_TRY(spell_out(&equation->operands[i], &read, covered));
        DP_TRY(note_sizes(equation, i, tensor));
        for (int dim = 0; dim < tensor->impl->ndim; dim++)
            uses[equation->operands[i].labels[dim]]++;
        text = stop + 1;
    }
    return DP_OK;
}

static dp_status read_output(term *output, const char *text, const int *uses) {
    DP_TRY(read_term(output, text, text + strlen(text)));
    for (int dim = 0; dim < output->named.count; dim++) {
        const int label = output->named.labels[dim];
        if (!uses[label] || dp_dim_of_label(&output->named, label) < dim)
            return DP_FAIL(DP_ERROR_ARGUMENT, "the equation's output has %s%s",
                           label_text(label).text,
                           uses[label] ? " twice" : ", which no operand has");
    }
    return DP_OK;
}

/* The ellipsis, and then the letters that are written once, in the order of their codes. */
static dp_status imply_output(term *output, const int *uses) {
    *output = (term){.ellipsis = 0};
    for (int label = 0; label < DP_LETTER_COUNT; label++) {
        if (uses[label] != 1) continue;
        if (output->named.count == DP_MAX_DIMS) return fail_on_rank();
        output->named.labels[output->named.count++] = (uint8_t)label;
    }
    return DP_OK;
}

dp_status dp_parse_equation(dp_equation *equation, const char *text, dp_tensors tensors) {
    DP_TRY(dp_status_of(equation->operands = dp_scratch(tensors.count, sizeof(dp_subscripts))));
    for (int label = 0; label < DP_LABEL_COUNT; label++) equation->sizes[label] = 1;
    const char *arrow = strstr(text, "->");
    int uses[DP_LABEL_COUNT] = {0}, covered = 0;
    DP_TRY(read_operands(equation, text, arrow ? arrow : text + strlen(text), tensors, uses));
    for (int label = DP_LETTER_COUNT; label < DP_LABEL_COUNT; label++) covered += uses[label] > 0;
    term output;
    DP_TRY(arrow ? read_output(&output, arrow + 2, uses) : imply_output(&output, uses));
    return spell_out(&equation->output, &output, covered);
}
