#ifndef DP_DEBUG_NAN_H
#define DP_DEBUG_NAN_H

#include "debug/frames.h"

/* At the end of a frame that has a suspect: hands it to the parent, or without one reports it. */
void dp_pass_suspect_on(dp_frame *frame);

#endif
