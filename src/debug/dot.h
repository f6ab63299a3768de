#ifndef DP_DEBUG_DOT_H
#define DP_DEBUG_DOT_H

/* Has the next backward write its graph to `path`, which lasts as long as the process. */
void dp_draw_next_backward(const char *path);

#endif
