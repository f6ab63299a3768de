#ifndef DP_DEBUG_TRACE_H
#define DP_DEBUG_TRACE_H

#include "debug/frames.h"

/* The line before a kernel runs, and the one after it that says what dp_note_path was told. */
void dp_trace_entry(const dp_frame *frame);
void dp_trace_path(const dp_frame *frame);

/* `name` has failed, within the work of `frame` unless that is NULL. */
void dp_trace_failure(const dp_frame *frame, const char *name, const char *text);

#endif
