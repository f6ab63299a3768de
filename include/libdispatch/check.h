/* Testing an operator on one sample of its arguments, as torch.library.opcheck and
 * torch.autograd.gradcheck do. The arguments are given as to dp_call, and are not changed. Samples
 * should be small, with elements near 1 in size and away from any point where the operator is not
 * differentiable. So that a random operator can be compared with itself, each call draws the same
 * numbers, from a state of its own: no generator is touched. Autocast is off for these calls, and
 * sparse samples and results are refused.
 *
 * A fault in the operator is DP_ERROR_CHECK, with a message that says where it shows. Any other
 * failure, such as the operator's refusal of the sample itself, keeps its own code. */
#ifndef LIBDISPATCH_CHECK_H
#define LIBDISPATCH_CHECK_H

#include <libdispatch/dispatch.h>

DP_BEGIN_C

/* Compares the derivative of each element of each result with central differences. It varies the
 * tensors that require gradients, or all floating-point tensors if none does. It computes in
 * float64, or in float32 if the operator does not support float64. */
DP_API DP_MUST_USE dp_status dp_gradcheck(const dp_op *op, const dp_value *arguments,
                                          int argument_count);

/* Checks that the operator writes and aliases only what its schema says, sets all of its results,
 * copes with empty tensors, and gives the same results for strided tensors and on each device that
 * is present and has a kernel. If any tensor needs gradients, the gradients are compared in the
 * same way, and then dp_gradcheck runs. */
DP_API DP_MUST_USE dp_status dp_opcheck(const dp_op *op, const dp_value *arguments,
                                        int argument_count);

DP_END_C

#endif
