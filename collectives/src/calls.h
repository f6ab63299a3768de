/* Note [Staying in step]
 * A call may fail before it reaches a kernel: on a NULL tensor, a read-only one, or in autograd.
 * The others would wait in theirs, and be paired with that rank's next. So each call is observed,
 * and one that fails without having met the others meets them then, to say so.
 *
 * A backward that fails on one rank skips the collectives that are left in it. So the collective of
 * a gradient says which call it differentiates. If it meets any other kind of call, it fails, and
 * that call waits on, until the ranks that are behind have left their backward too. */
#ifndef DP_COMM_CALLS_H
#define DP_COMM_CALLS_H

/* Before the first group is made. Calling it again does nothing. */
void dp_comm_observe_calls(void);

#endif
