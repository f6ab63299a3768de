/* The loops over a block, included once for floats and once for integers. The including file
 * defines NUMBER and NAME(stem). `kind` is a constant wherever a loop is compiled. */

#define STATE NAME(dp_scan_state)

/* Takes a line past its element in one row of the block, and leaves the result there. */
DP_INLINE STATE NAME(advance)(const dp_scan_job *job, dp_scan_kind kind, const block *part,
                              STATE earlier, int64_t row, int64_t line) {
    NUMBER *rows = part->rows;
    const int64_t at = row * part->width + line, offset = part->offset + at;
    const STATE element = {rows[at], NAME(dp_scan_extra)(job, kind, offset, part->index + row)};
    const STATE state = NAME(dp_scan_merge)(kind, earlier, element);
    rows[at] = NAME(dp_scan_result)(kind, state);
    if (dp_scan_has_indices(kind)) job->indices[offset] = (int64_t)state.extra;
    return state;
}

DP_INLINE void NAME(scan_block)(const dp_scan_job *job, dp_scan_kind kind, block part) {
    const bool has_extras = kind != DP_SCAN_SUM && kind != DP_SCAN_PRODUCT;
    const STATE start = NAME(dp_scan_start)(kind);
    NUMBER *values = part.values, *extras = part.extras;
    if (part.width == 1) { /* the state of a line on its own stays in registers */
        STATE state = part.index ? (STATE){*values, *extras} : start;
        for (int64_t row = 0; row < part.count; row++)
            state = NAME(advance)(job, kind, &part, state, row, 0);
        *values = state.value;
        *extras = state.extra;
        return;
    }
    for (int64_t line = 0; part.index == 0 && line < part.width; line++) {
        values[line] = start.value;
        extras[line] = start.extra;
    }
    for (int64_t row = 0; row < part.count; row++) {
        for (int64_t line = 0; line < part.width; line++) {
            const STATE state =
                NAME(advance)(job, kind, &part, (STATE){values[line], extras[line]}, row, line);
            values[line] = state.value;
            if (has_extras) extras[line] = state.extra;
        }
    }
}

#undef STATE
#undef NUMBER
#undef NAME
