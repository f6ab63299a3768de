/* Tiles of a batch's im2col matrix, which is never stored whole.
 *
 * The matrix has the pixels of all the outputs along one side, and along the other the features of
 * one group: its channels and the window's taps. A tile is gathered in the orientation in which the
 * images have it, so only runs are copied. Elements have 4 or 8 bytes. A window may have a negative
 * padding or dilation here. */
#ifndef DP_CPU_WINDOW_IM2COL_H
#define DP_CPU_WINDOW_IM2COL_H

#include "cpu/matmul/matrix.h"
#include "ops/window/window.h"

typedef struct dp_im2col_matrix {
    const dp_window *window;
    const dp_impl *images; /* dense */
    int64_t channels, group_channels;
} dp_im2col_matrix;

/* For row-major images. The tile's index is its group, its rows are features with the taps
 * innermost, and its columns are pixels. A row of `to` may get zeros beyond the tile, up to the
 * start of the next row. */
void dp_im2col_planes(const dp_im2col_matrix *matrix, dp_matrix_tile tile, dp_matrix to);

/* For channels-last images. The rows are pixels, and the columns are features with the channels
 * innermost. */
void dp_im2col_pixels(const dp_im2col_matrix *matrix, dp_matrix_tile tile, dp_matrix to);

/* Adds `count` adjacent elements of one tap's row of the matrix, from output `first` on, to the
 * pixels of a plane that they were gathered from. The plane is a column, in a compute type. */
void dp_col2im_row(const dp_window *window, dp_matrix plane, int tap_number, int64_t first,
                   int64_t count, const char *row);

/* A position among the outputs of a batch. */
typedef struct dp_cursor {
    int64_t image;
    int at[DP_AXES];
} dp_cursor;

DP_INLINE dp_cursor dp_cursor_at(const dp_window *window, int64_t pixel) {
    const int64_t pixels = dp_output_pixels(window);
    const int within = (int)(pixel % pixels), row = within / window->axes[2].output;
    return (dp_cursor){pixel / pixels,
                       {row / window->axes[1].output, row % window->axes[1].output,
                        within % window->axes[2].output}};
}

/* How many of the next `most` pixels are in the cursor's row. */
DP_INLINE int dp_left_in_row(const dp_cursor *cursor, const dp_window *window, int64_t most) {
    return (int)dp_min_i64(window->axes[2].output - cursor->at[2], most);
}

/* Moves by at most what is left in the row. */
DP_INLINE void dp_advance(dp_cursor *cursor, const dp_window *window, int count) {
    if ((cursor->at[2] += count) < window->axes[2].output) return;
    cursor->at[2] = 0;
    if (++cursor->at[1] < window->axes[1].output) return;
    cursor->at[1] = 0;
    if (++cursor->at[0] < window->axes[0].output) return;
    cursor->at[0] = 0;
    cursor->image++;
}

#endif
