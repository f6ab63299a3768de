/* Training on several processes, as under `mpirun -n 2 mlp`. Each rank has the whole model, and
 * takes a share of every batch. These end the program with a message if the ranks lose touch. */
#ifndef MLP_JOB_H
#define MLP_JOB_H

#include "dataset.h"
#include <libdispatch/libdispatch.h>

/* From here on only the first rank writes to standard output. */
void job_join(double timeout, const dataset *train);

/* Takes the model's weights, in the order in which it uses them. */
void job_replicate(dp_tensors weights);

/* This rank's rows of a batch. */
dp_tensor *job_share(const dp_tensor *batch);

/* Takes the scores of this rank's share, and the labels of the whole batch. Gives the weights the
 * gradients of the whole batch's loss, and returns that. */
dp_tensor *job_backward(const dp_tensor *scores, const dp_tensor *labels);

void job_leave(void);

#endif
