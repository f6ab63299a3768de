/* The packed gemm, on one thread.
 *
 * A block of b, KC deep and NC wide, is packed into panels that stay in the L2 cache. The rows of a
 * then pass by it, a strip at a time, and the macrokernel adds their product to c. The microkernel
 * reads a in place, so a strip is copied only to convert it, to gather it, or for the caches' sake.
 * Where it can, that copy is kept for the next blocks of b. No buffer is shared, so threads never
 * wait for each other. */
#include "cpu/matmul/packed.h"

#include "cpu/common/prefetch.h"
#include "cpu/matmul/epilogue.h"

enum {
    STRIP_ROWS = 8 * DP_GEMM_MR,
    BUFFERED_ROWS = 8 * STRIP_ROWS, /* of a block whose sums are not kept in c */
    KEPT_BYTES = 2304 << 10,        /* of a copy of a that serves several blocks of b */
    FEW_ROWS = 64,
    MANY_COLUMNS = 1024,
    NARROW_BYTES = 512,
    SHALLOW = 128,
    SMALL_BYTES = 8 << 10, /* panels this small may be on the stack */
    SHORT_ROW_BYTES = 512,
    L1_BYTES = 32 << 10,
    L2_BYTES = 256 << 10,
    L3_BYTES = 16 << 20,
};

/* The size of each of the fewest equal parts that are no larger than `most`. */
DP_INLINE int64_t even_part(int64_t count, int64_t most) {
    return count <= most ? count : dp_divide_up(count, dp_divide_up(count, most));
}

/* An odd number of cache lines, so that long rows fall in different sets of the cache. Short rows
 * have no gap, and are converted all at once. */
DP_INLINE int64_t pitch_for(int64_t count, dp_dtype dtype) {
    const int64_t bytes = count * dp_element_size(dtype);
    return bytes <= SHORT_ROW_BYTES
               ? bytes
               : dp_divide_up(bytes, DP_CACHE_LINE) * DP_CACHE_LINE | DP_CACHE_LINE;
}

DP_INLINE dp_matrix buffer_at(char *data, dp_dtype dtype, int64_t columns) {
    return (dp_matrix){data, dtype, 0, pitch_for(columns, dtype), dp_element_size(dtype)};
}

DP_INLINE bool is_dense_in(const dp_matrix *matrix, int64_t columns, dp_dtype dtype) {
    return matrix->dtype == dtype &&
           (matrix->column_stride == dp_element_size(dtype) || columns == 1);
}

DP_INLINE bool uses_a_in_place(const dp_gemm_plan *plan) {
    const dp_matrix *a = &plan->gemm->a;
    return !plan->gemm->gather_a && a->dtype == plan->compute &&
           (plan->depth * a->column_stride <= L2_BYTES || plan->gemm->n <= plan->kernels->nr);
}

/* An odd number of cache lines, so that panels that are read together fall in different sets. */
DP_INLINE int64_t panel_bytes(int64_t depth) {
    return (depth | 1) * DP_PANEL_BYTES;
}

DP_INLINE int64_t packed_bytes(int64_t depth, int64_t columns, dp_dtype compute) {
    const size_t row_bytes = columns * dp_element_size(compute);
    return (int64_t)((row_bytes + DP_PANEL_BYTES - 1) / DP_PANEL_BYTES) * panel_bytes(depth);
}

/* A small row-major b is as good as panels, if its rows are whole vectors. */
DP_INLINE bool uses_b_in_place(const dp_gemm_plan *plan) {
    const dp_cpu_gemm *gemm = plan->gemm;
    if (gemm->gather_b || gemm->b.dtype != plan->compute) return false;
    return gemm->panel_stride || (is_dense_in(&gemm->b, gemm->n, plan->compute) &&
                                  (gemm->n & (plan->kernels->lanes - 1)) == 0 &&
                                  plan->depth * gemm->b.row_stride <= L1_BYTES);
}

/* With few rows, fetching b takes much of the time. A packed b is then read one microtile wide, in
 * the order that it has in memory, and any other b is packed in shallow blocks. A shallow block is
 * narrowed until it fits in the L1 cache. */
DP_INLINE void choose_block(dp_gemm_plan *plan) {
    const dp_cpu_gemm *gemm = plan->gemm;
    const dp_matmul_kernels *kernels = plan->kernels;
    const bool has_few_rows = gemm->m <= FEW_ROWS && gemm->a.dtype == plan->compute;
    const int64_t unit = dp_gemm_column_unit(plan);
    int64_t columns = kernels->nc;
    plan->depth = even_part(gemm->k, has_few_rows && !gemm->panel_stride ? SHALLOW : kernels->kc);
    if (has_few_rows && gemm->panel_stride) columns = unit;
    while (plan->depth <= SHALLOW && columns > unit &&
           plan->depth * columns * dp_element_size(plan->compute) > L1_BYTES)
        columns /= 2;
    plan->columns = dp_min_i64(gemm->n, columns);
}

DP_INLINE void choose_kernels(dp_gemm_plan *plan, const dp_cpu_gemm *gemm, dp_dtype compute) {
    /* A row that fills no wide vector may fill a narrow one. */
    const bool is_narrow = gemm->n * dp_element_size(compute) <= 32;
    const dp_isa isa = dp_cpu_isa();
    plan->gemm = gemm;
    plan->kernels =
        dp_matmul_kernels_for(is_narrow && isa == DP_ISA_AVX512 ? DP_ISA_AVX2 : isa, compute);
    plan->compute = compute;
}

/* Every block of b needs all of a. The microkernel is fastest on dense rows, so enough columns
 * repay making those. Even dense rows are copied if many narrow blocks would read them from memory.
 */
DP_INLINE bool repays_copying_a(const dp_gemm_plan *plan) {
    const dp_cpu_gemm *gemm = plan->gemm;
    const int64_t size = dp_element_size(plan->compute);
    if (!dp_has_dense_rows(&gemm->a, gemm->k)) return gemm->n >= MANY_COLUMNS / 4;
    return gemm->n >= MANY_COLUMNS && plan->kernels->nc * size <= NARROW_BYTES &&
           gemm->m > L3_BYTES / size / gemm->k;
}

void dp_plan_gemm(dp_gemm_plan *plan, const dp_cpu_gemm *gemm) {
    const dp_dtype compute = dp_compute_dtype(gemm->c.dtype);
    choose_kernels(plan, gemm, compute);
    const bool sums_in_c = !gemm->scatter_c && is_dense_in(&gemm->c, gemm->n, compute);
    choose_block(plan);
    const bool copies_a = !uses_a_in_place(plan) || repays_copying_a(plan);
    const int64_t a_pitch = pitch_for(plan->depth, compute);
    plan->keeps_a = copies_a && sums_in_c && gemm->n > plan->columns;
    const bool keeps_sums = !sums_in_c && plan->depth < gemm->k;
    plan->rows = plan->keeps_a ? even_part(gemm->m, KEPT_BYTES / a_pitch)
                 : keeps_sums  ? even_part(gemm->m, BUFFERED_ROWS)
                               : gemm->m;

    const int64_t strip_rows = dp_min_i64(plan->rows, STRIP_ROWS);
    plan->b_bytes = uses_b_in_place(plan) ? 0 : packed_bytes(plan->depth, plan->columns, compute);
    plan->a_bytes = copies_a ? (plan->keeps_a ? plan->rows : strip_rows) * a_pitch : 0;
    plan->c_bytes =
        sums_in_c ? 0 : (keeps_sums ? plan->rows : strip_rows) * pitch_for(plan->columns, compute);
}

/* Packs one panel at a time, from a b of any kind. */
static void pack_columns(const dp_cpu_gemm *gemm, const dp_matmul_kernels *kernels,
                         dp_dtype compute, dp_matrix_tile tile, dp_panels panels) {
    const int64_t width = dp_panel_width(compute), end = tile.column + tile.columns;
    for (; tile.column < end; tile.column += width, panels.data += panels.panel_stride) {
        const dp_matrix panel = dp_dense_matrix(panels.data, compute, width);
        tile.columns = dp_min_i64(end - tile.column, width);
        if (tile.columns & (kernels->lanes - 1))
            memset(panel.data, 0, (size_t)tile.rows * DP_PANEL_BYTES);
        if (gemm->gather_b) {
            gemm->gather_b(gemm->context, tile, panel);
            continue;
        }
        const dp_matrix from = dp_gemm_b_at(gemm, tile.index, tile.row, tile.column);
        if (gemm->panel_stride && dp_kernels_can_load(from.dtype))
            kernels->pack_rows(&panels, &from, tile.rows, tile.columns);
        else dp_copy_matrix(panel, from, tile.rows, tile.columns);
    }
}

DP_INLINE dp_panels pack_b(const dp_gemm_plan *plan, dp_matrix_tile tile, void *buffer) {
    const dp_cpu_gemm *gemm = plan->gemm;
    const dp_panels panels = {buffer, DP_PANEL_BYTES, panel_bytes(tile.rows)};
    if (gemm->gather_b || gemm->panel_stride || !dp_kernels_can_load(gemm->b.dtype) ||
        gemm->b.row_stride == dp_element_size(gemm->b.dtype)) {
        pack_columns(gemm, plan->kernels, plan->compute, tile, panels);
    } else {
        const dp_matrix b = dp_tile_of(gemm->b, tile);
        plan->kernels->pack_rows(&panels, &b, tile.rows, tile.columns);
    }
    return panels;
}

DP_INLINE dp_panels panels_of_b(const dp_gemm_plan *plan, dp_matrix_tile tile, char *buffer) {
    if (plan->b_bytes) return pack_b(plan, tile, buffer);
    const dp_matrix b = dp_gemm_b_at(plan->gemm, tile.index, tile.row, tile.column);
    const int64_t packed_stride = plan->gemm->panel_stride;
    return (dp_panels){b.data, b.row_stride, packed_stride ? packed_stride : DP_PANEL_BYTES};
}

DP_INLINE dp_matrix strip_of_a(const dp_gemm_plan *plan, dp_matrix_tile tile, char *buffer,
                               bool is_there) {
    const dp_cpu_gemm *gemm = plan->gemm;
    if (!plan->a_bytes) return dp_tile_of(gemm->a, tile);
    const dp_matrix strip = buffer_at(buffer, plan->compute, tile.columns);
    if (is_there) return strip;
    if (gemm->gather_a) gemm->gather_a(gemm->context, tile, strip);
    else dp_copy_matrix(strip, dp_tile_of(gemm->a, tile), tile.rows, tile.columns);
    return strip;
}

/* The microkernel adds rows that are dense and in the compute type. Any other addend is first
 * copied to where the sums go. */
DP_INLINE dp_span_2d strip_of_addend(const dp_gemm_plan *plan, dp_matrix_tile tile,
                                     dp_matrix sums) {
    if (!plan->gemm->addend.data) return (dp_span_2d){NULL, 0};
    const dp_matrix addend = dp_tile_of(plan->gemm->addend, tile);
    if (is_dense_in(&addend, tile.columns, plan->compute))
        return (dp_span_2d){addend.data, addend.row_stride};
    dp_copy_matrix(sums, addend, tile.rows, tile.columns);
    return (dp_span_2d){sums.data, sums.row_stride};
}

/* The next block is deeper in the same panels, or at the top of the panels that follow. */
DP_INLINE int64_t next_block_of_b(const dp_cpu_gemm *gemm, dp_matrix_tile block, int64_t done,
                                  int64_t depth) {
    if (done + depth < gemm->k) return depth * gemm->b.row_stride;
    return block.columns / dp_panel_width(gemm->b.dtype) * gemm->panel_stride -
           done * gemm->b.row_stride;
}

/* Adds to a block of c the part of its sums that starts at depth `done`. */
DP_INLINE void update_block(const dp_gemm_plan *plan, dp_matrix_tile block, int64_t done,
                            char *workspace, bool has_a) {
    const dp_cpu_gemm *gemm = plan->gemm;
    const dp_dtype compute = plan->compute;
    const int64_t depth = dp_min_i64(gemm->k - done, plan->depth);
    char *a_buffer = workspace + plan->b_bytes, *c_buffer = a_buffer + plan->a_bytes;
    dp_gemm_block part;
    part.b = panels_of_b(
        plan, (dp_matrix_tile){block.index, done, block.column, depth, block.columns}, workspace);
    part.next_b =
        gemm->panel_stride && !plan->b_bytes ? next_block_of_b(gemm, block, done, depth) : 0;
    part.columns = block.columns;
    part.depth = depth;
    part.alpha = dp_coefficient(gemm->alpha, compute);
    part.beta = dp_coefficient(done ? dp_int(1) : gemm->beta, compute);
    for (dp_matrix_tile strip = block; strip.row < block.row + block.rows;
         strip.row += strip.rows) {
        part.rows = strip.rows = dp_min_i64(block.row + block.rows - strip.row, STRIP_ROWS);
        const dp_matrix sums = plan->c_bytes ? buffer_at(c_buffer, compute, block.columns)
                                             : dp_tile_of(gemm->c, strip);
        part.a = strip_of_a(plan, (dp_matrix_tile){block.index, strip.row, done, strip.rows, depth},
                            a_buffer, has_a);
        part.c = (dp_span_2d){sums.data, sums.row_stride};
        part.addend = done ? part.c : strip_of_addend(plan, strip, sums);
        plan->kernels->macrokernel(&part);
        if (done + depth == gemm->k) dp_finish_tile(gemm, strip, sums);
        /* The next strip takes this one's buffers, unless they are needed again. */
        if (plan->keeps_a) a_buffer += strip.rows * part.a.row_stride;
        if (plan->c_bytes && depth < gemm->k) c_buffer += strip.rows * sums.row_stride;
    }
}

/* A band is the blocks of c that are finished together. They share their rows, and the copy of a.
 */
DP_INLINE void compute_band(const dp_gemm_plan *plan, dp_matrix_tile band, char *workspace) {
    const int64_t end = band.column + band.columns;
    for (int64_t done = 0; done < plan->gemm->k; done += plan->depth) {
        for (dp_matrix_tile block = band; block.column < end; block.column += block.columns) {
            block.columns = dp_min_i64(end - block.column, plan->columns);
            update_block(plan, block, done, workspace, block.column > band.column);
        }
    }
}

void dp_compute_planned_tile(const dp_gemm_plan *plan, dp_matrix_tile tile, char *workspace) {
    dp_matrix_tile band = tile;
    for (int64_t row = 0; row < tile.rows; row += band.rows) {
        band.row = tile.row + row;
        band.rows = dp_min_i64(tile.rows - row, plan->rows);
        for (int64_t column = 0; column < tile.columns; column += band.columns) {
            band.column = tile.column + column;
            band.columns = dp_min_i64(tile.columns - column, dp_band_columns(plan));
            compute_band(plan, band, workspace);
        }
    }
}

/* `compute` is a constant, and the dtype of c. */
DP_INLINE bool try_small_gemm(const dp_cpu_gemm *gemm, int64_t begin, int64_t end,
                              dp_dtype compute) {
    dp_gemm_plan plan;
    choose_kernels(&plan, gemm, compute);
    plan.depth = gemm->k;
    plan.b_bytes = uses_b_in_place(&plan) ? 0 : packed_bytes(gemm->k, gemm->n, compute);
    _Alignas(DP_CACHE_LINE) char panels[SMALL_BYTES];
    const bool is_whole = !gemm->activation && !gemm->scatter_c && gemm->k <= plan.kernels->kc &&
                          uses_a_in_place(&plan) && is_dense_in(&gemm->c, gemm->n, compute) &&
                          (!gemm->addend.data || is_dense_in(&gemm->addend, gemm->n, compute)) &&
                          plan.b_bytes <= SMALL_BYTES;
    if (DP_UNLIKELY(!is_whole)) return false;
    for (int64_t index = begin; index < end; index++) {
        const dp_matrix *c = &gemm->c, *addend = &gemm->addend;
        const dp_gemm_block whole = {
            .a = dp_matrix_at(gemm->a, index, 0, 0),
            .b = panels_of_b(&plan, (dp_matrix_tile){index, 0, 0, gemm->k, gemm->n}, panels),
            .c = {c->data + index * c->batch_stride, c->row_stride},
            .addend = {addend->data ? addend->data + index * addend->batch_stride : NULL,
                       addend->row_stride},
            .rows = gemm->m,
            .columns = gemm->n,
            .depth = gemm->k,
            .alpha = dp_coefficient(gemm->alpha, compute),
            .beta = dp_coefficient(gemm->beta, compute)};
        plan.kernels->macrokernel(&whole);
    }
    return true;
}

__attribute__((hot)) bool dp_try_small_gemm(const dp_cpu_gemm *gemm, int64_t begin, int64_t end) {
    if (gemm->c.dtype == DP_F32) return try_small_gemm(gemm, begin, end, DP_F32);
    return gemm->c.dtype == DP_F64 && try_small_gemm(gemm, begin, end, DP_F64);
}

size_t dp_gemm_workspace_bytes(dp_dtype dtype) {
    const dp_dtype compute = dp_compute_dtype(dtype);
    const dp_matmul_kernels *kernels = dp_matmul_kernels_for(dp_cpu_isa(), compute);
    const int64_t buffers = STRIP_ROWS * pitch_for(kernels->kc, compute) +
                            BUFFERED_ROWS * pitch_for(kernels->nc, compute);
    return (size_t)(packed_bytes(kernels->kc, kernels->nc, compute) +
                    dp_max_i64(buffers, KEPT_BYTES));
}

void dp_gemm_tile(const dp_cpu_gemm *gemm, dp_matrix_tile tile, void *workspace) {
    dp_gemm_plan plan;
    dp_plan_gemm(&plan, gemm);
    /* From such a column, whole vectors would run past the end of b. */
    if (!gemm->panel_stride && tile.column % plan.kernels->lanes != 0)
        plan.b_bytes = packed_bytes(plan.depth, plan.columns, plan.compute);
    dp_compute_planned_tile(&plan, tile, workspace);
}
