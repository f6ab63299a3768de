/* Note [Avoiding desync]
 * A call may fail before it reaches a kernel: on a NULL tensor, on a read-only tensor, or in
 * autograd. The other ranks would wait in their own call, which would be matched with the failed
 * rank's next call. So an observer sees the end of each call. If the call has failed without
 * running the consistency check, the observer joins the check to report the failure.
 *
 * A backward pass that fails on one rank skips its remaining collectives. So a collective in
 * backward carries the sequence number of the forward call that it differentiates. If it is matched
 * with a call outside backward, the backward collective fails. The call outside backward keeps
 * waiting until the ranks that are behind have left backward too. */
#ifndef DP_COMM_CONSISTENCY_OBSERVER_H
#define DP_COMM_CONSISTENCY_OBSERVER_H

/* Installs the observer. Call this before the first group is created. Later calls do nothing. */
void dp_comm_observe_calls(void);

#endif
