#include "cpu/window/im2col.h"

#include "cpu/common/prefetch.h"

enum { LINE_WORDS = DP_CACHE_LINE / 4 };

typedef uint32_t __attribute__((may_alias)) word;
typedef uint64_t __attribute__((may_alias, aligned(4))) word_pair;

typedef struct tap {
    int at[DP_AXES];
} tap;

DP_INLINE tap tap_numbered(const dp_window *window, int number) {
    const int row = number / window->axes[2].kernel;
    return (tap){{row / window->axes[1].kernel, row % window->axes[1].kernel,
                  number % window->axes[2].kernel}};
}

/* Returns whether it has come round to the first tap. */
DP_INLINE bool next_tap(tap *current, const dp_window *window) {
    for (int axis = DP_AXES - 1; axis >= 0; axis--) {
        if (++current->at[axis] < window->axes[axis].kernel) return false;
        current->at[axis] = 0;
    }
    return true;
}

/* The first pixel of the row that the cursor's row reads through a tap, or -1 for padding. */
DP_INLINE int64_t row_read(const dp_window *window, const dp_cursor *cursor, tap through) {
    const dp_axis *axes = window->axes;
    const int depth = dp_input_through(&axes[0], cursor->at[0], through.at[0]);
    const int height = dp_input_through(&axes[1], cursor->at[1], through.at[1]);
    if ((unsigned)depth >= (unsigned)axes[0].input || (unsigned)height >= (unsigned)axes[1].input)
        return -1;
    return ((int64_t)depth * axes[1].input + height) * axes[2].input;
}

/* A row-major image is gathered a cache line of pixels at a time. Through one tap, those pixels
 * read a few pieces of the image, which are the same in every channel. */

/* Each lane whose bit is set takes the element at `offset + lane * stride`. */
typedef struct piece {
    int64_t offset;
    uint32_t lanes;
} piece;

/* A line's pixels that are in one row of outputs. */
typedef struct run {
    dp_cursor start;
    int lane, count;
} run;

/* The rows of a tile that have one tap, and so consecutive channels. */
typedef struct channel_rows {
    char *first;
    int64_t pitch, count;
    int lanes; /* that are to be written */
} channel_rows;

DP_INLINE int find_pieces(piece *pieces, const dp_im2col_matrix *matrix, const run *runs,
                          int run_count, tap through, int stride) {
    const dp_window *window = matrix->window;
    const int64_t image_size = matrix->channels * dp_input_pixels(window);
    int count = 0;
    for (const run *each = runs; each < runs + run_count; each++) {
        const int64_t row = row_read(window, &each->start, through);
        const int column = dp_input_through(&window->axes[2], each->start.at[2], through.at[2]);
        const int first = dp_steps_to(-column, stride);
        const int end =
            dp_min_int(dp_steps_to(window->axes[2].input - column, stride), each->count);
        if (row < 0 || first >= end) continue;
        const piece found = {each->start.image * image_size + row + column -
                                 (int64_t)each->lane * stride,
                             ((1U << end) - (1U << first)) << each->lane};
        /* Where the result is as wide as the image, neighbouring rows are one piece. */
        if (count && pieces[count - 1].offset == found.offset)
            pieces[count - 1].lanes |= found.lanes;
        else pieces[count++] = found;
    }
    return count;
}

static __attribute__((noinline)) void copy_lanes(char *to, const dp_impl *images, piece from,
                                                 int stride, int lanes, bool is_first) {
    const int64_t size = dp_element_size(images->dtype);
    if (is_first) memset(to, 0, (size_t)(lanes * size));
    for (uint32_t left = from.lanes; left; left &= left - 1) {
        const int64_t lane = __builtin_ctz(left);
        const char *element = images->data + (from.offset + lane * stride) * size;
        if (size == 4) memcpy(to + lane * size, element, 4);
        else memcpy(to + lane * size, element, 8);
    }
}

/* Loads whole lines and masks them, wherever such a load stays inside the tensor. `words` is a
 * constant: the words in an element, or 0 if only single elements can be loaded. */
DP_INLINE void copy_piece(channel_rows rows, const dp_im2col_matrix *matrix, piece from, int stride,
                          int words, bool is_first) {
    const dp_impl *images = matrix->images;
    const int64_t plane = dp_input_pixels(matrix->window);
    const bool has_lines = words && rows.lanes * words == LINE_WORDS;
    const int64_t last_safe = has_lines ? images->numel - (int64_t)rows.lanes * stride : -1;
    const char *const data = images->data;
    word mask[LINE_WORDS];
#pragma omp simd
    for (int i = 0; i < LINE_WORDS; i++) mask[i] = 0 - (from.lanes >> (words == 2 ? i / 2 : i) & 1);

    char *to = rows.first;
    for (int64_t left = rows.count; left > 0; left--, to += rows.pitch, from.offset += plane) {
        if (!words || DP_UNLIKELY(from.offset < 0 || from.offset > last_safe)) {
            copy_lanes(to, images, from, stride, rows.lanes, is_first);
            continue;
        }
        const char *line = data + from.offset * words * (int64_t)sizeof(word);
#pragma omp simd
        for (int i = 0; i < LINE_WORDS; i++) {
            const word read =
                stride == 2 ? (word)((const word_pair *)line)[i] : ((const word *)line)[i];
            ((word *)to)[i] = (read & mask[i]) | (is_first ? 0 : ((word *)to)[i]);
        }
    }
}

DP_INLINE void gather_planes(const dp_im2col_matrix *matrix, dp_matrix_tile tile, dp_matrix to,
                             int stride, int words) {
    const dp_window *window = matrix->window;
    const int64_t size = to.column_stride, taps = dp_tap_count(window);
    const int line_lanes = (int)(DP_CACHE_LINE / size);
    const int64_t first_channel = tile.index * matrix->group_channels + tile.row / taps;
    const tap first_tap = tap_numbered(window, (int)(tile.row % taps));
    const int64_t whole_channels = tile.rows / taps, further_rows = tile.rows % taps;

    dp_cursor cursor = dp_cursor_at(window, tile.column);
    for (int64_t done = 0; done < tile.columns; done += line_lanes) {
        const int lanes = (int)dp_min_i64(tile.columns - done, line_lanes);
        const bool has_room = (done + line_lanes) * size <= to.row_stride;
        run runs[LINE_WORDS];
        int run_count = 0;
        for (int lane = 0; lane < lanes; lane += runs[run_count++].count) {
            runs[run_count] = (run){cursor, lane, dp_left_in_row(&cursor, window, lanes - lane)};
            dp_advance(&cursor, window, runs[run_count].count);
        }

        tap through = first_tap;
        int64_t channel = first_channel;
        for (int64_t row = 0; row < dp_min_i64(taps, tile.rows); row++) {
            piece pieces[LINE_WORDS];
            pieces[0] = (piece){0, 0};
            const int count = find_pieces(pieces, matrix, runs, run_count, through, stride);
            const channel_rows rows = {to.data + row * to.row_stride + done * size,
                                       taps * to.row_stride, whole_channels + (row < further_rows),
                                       has_room ? line_lanes : lanes};
            for (int i = 0; i == 0 || i < count; i++) {
                pieces[i].offset += channel * dp_input_pixels(window);
                if (i == 0) copy_piece(rows, matrix, pieces[i], stride, words, true);
                else copy_piece(rows, matrix, pieces[i], stride, words, false);
            }
            channel += next_tap(&through, window);
        }
    }
}

DP_INLINE void planes(const dp_im2col_matrix *matrix, const dp_matrix_tile *tile,
                      const dp_matrix *to) {
    const int stride = matrix->window->axes[2].stride;
    if (to->column_stride == 4 && stride == 1) gather_planes(matrix, *tile, *to, 1, 1);
    else if (to->column_stride == 4 && stride == 2) gather_planes(matrix, *tile, *to, 2, 1);
    else if (stride == 1) gather_planes(matrix, *tile, *to, 1, 2);
    else gather_planes(matrix, *tile, *to, stride, 0);
}
DP_CPU_VARIANTS(planes,
                (const dp_im2col_matrix *matrix, const dp_matrix_tile *tile, const dp_matrix *to),
                (matrix, tile, to));

void dp_im2col_planes(const dp_im2col_matrix *matrix, dp_matrix_tile tile, dp_matrix to) {
    planes_variants[dp_cpu_isa()](matrix, &tile, &to);
}

/* A channels-last image is gathered in strips of features that are adjacent in a row of the image:
 * the channels of one tap, or of a row of taps if nothing lies between them. */

DP_INLINE void copy_line(char *restrict to, const char *restrict from) {
#pragma omp simd
    for (int i = 0; i < LINE_WORDS; i++) ((word *)to)[i] = ((const word *)from)[i];
}

DP_INLINE void copy_strip(char *to, const char *from, int64_t bytes) {
    if (bytes < DP_CACHE_LINE) {
        memcpy(to, from, (size_t)bytes);
        return;
    }
    copy_line(to, from);
    for (int64_t done = DP_CACHE_LINE; done < bytes; done += DP_CACHE_LINE) {
        const int64_t at = dp_min_i64(done, bytes - DP_CACHE_LINE);
        copy_line(to + at, from + at);
    }
}

/* The strip is `bytes` long, and starts `skipped` bytes into the pixel that the tap reads. */
DP_INLINE void gather_strip(const dp_im2col_matrix *matrix, dp_cursor cursor, int64_t pixels,
                            tap through, int64_t skipped, int64_t bytes, dp_matrix to) {
    const dp_window *window = matrix->window;
    const dp_axis *across = &window->axes[2];
    const int64_t pixel_bytes = matrix->channels * to.column_stride;
    const int64_t step = across->stride * pixel_bytes, row_bytes = across->input * pixel_bytes;
    while (pixels > 0) {
        const int count = dp_left_in_row(&cursor, window, pixels);
        const int64_t first = row_read(window, &cursor, through);
        const int64_t length = first < 0 ? 0 : row_bytes;
        const char *row =
            matrix->images->data +
            (cursor.image * dp_input_pixels(window) + dp_max_i64(first, 0)) * pixel_bytes;
        int64_t start =
            dp_input_through(across, cursor.at[2], through.at[2]) * pixel_bytes + skipped;
        for (int i = 0; i < count; i++, start += step, to.data += to.row_stride) {
            if (DP_LIKELY(start >= 0 && start + bytes <= length)) {
                copy_strip(to.data, row + start, bytes);
                continue;
            }
            const int64_t from = dp_max_i64(start, 0), end = dp_min_i64(start + bytes, length);
            memset(to.data, 0, (size_t)bytes);
            if (from < end) memcpy(to.data + from - start, row + from, (size_t)(end - from));
        }
        dp_advance(&cursor, window, count);
        pixels -= count;
    }
}

DP_INLINE void pixels(const dp_im2col_matrix *matrix, const dp_matrix_tile *tile,
                      const dp_matrix *to) {
    const dp_window *window = matrix->window;
    const int64_t size = to->column_stride, channels = matrix->group_channels;
    const bool joins_taps = channels == matrix->channels && window->axes[2].dilation == 1;
    const int taps_in_strip = joins_taps ? window->axes[2].kernel : 1;
    const int64_t features = taps_in_strip * channels;
    const dp_cursor cursor = dp_cursor_at(window, tile->row);
    int64_t strip = tile->column / features, within = tile->column % features;
    for (int64_t done = 0, count; done < tile->columns; done += count, strip++, within = 0) {
        count = dp_min_i64(features - within, tile->columns - done);
        gather_strip(matrix, cursor, tile->rows, tap_numbered(window, (int)strip * taps_in_strip),
                     (tile->index * channels + within) * size, count * size,
                     dp_matrix_at(*to, 0, 0, done));
    }
}
DP_CPU_VARIANTS(pixels,
                (const dp_im2col_matrix *matrix, const dp_matrix_tile *tile, const dp_matrix *to),
                (matrix, tile, to));

void dp_im2col_pixels(const dp_im2col_matrix *matrix, dp_matrix_tile tile, dp_matrix to) {
    pixels_variants[dp_cpu_isa()](matrix, &tile, &to);
}

DP_INLINE void add_run(char *to, int64_t step, const char *from, int count, dp_dtype dtype) {
    for (int64_t i = 0; i < count; i++, to += step) {
        if (dtype == DP_F32) *(float *)to += ((const float *)from)[i];
        else if (dtype == DP_F64) *(double *)to += ((const double *)from)[i];
        else *(int64_t *)to += ((const int64_t *)from)[i];
    }
}

void dp_col2im_row(const dp_window *window, dp_matrix plane, int tap_number, int64_t first,
                   int64_t count, const char *row) {
    const dp_axis *across = &window->axes[2];
    const tap through = tap_numbered(window, tap_number);
    const dp_taps inside = dp_outputs_through(across, through.at[2]);
    const int64_t size = dp_element_size(plane.dtype);
    for (dp_cursor cursor = dp_cursor_at(window, first); count > 0;) {
        const int length = dp_left_in_row(&cursor, window, count);
        const int begin = (int)dp_max_i64(cursor.at[2], inside.first);
        const int end = dp_min_int(cursor.at[2] + length, inside.first + inside.count);
        const int64_t start = row_read(window, &cursor, through);
        if (start >= 0 && begin < end)
            add_run(plane.data +
                        (start + dp_input_through(across, begin, through.at[2])) * plane.row_stride,
                    across->stride * plane.row_stride, row + (begin - cursor.at[2]) * size,
                    end - begin, plane.dtype);
        dp_advance(&cursor, window, length);
        row += length * size;
        count -= length;
    }
}
