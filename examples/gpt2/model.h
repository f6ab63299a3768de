/* GPT-2's forward pass. */
#ifndef GPT2_MODEL_H
#define GPT2_MODEL_H

#include "weights.h"

/* The keys and values of the tokens so far, which spare each new token from computing them again.
 */
typedef struct kv_cache {
    dp_tensor *entries; /* [layers, 2, heads, room, head's width] */
    int64_t length;
    dp_tensor *position; /* after model_fix_shapes: the length, on the device */
} kv_cache;

kv_cache model_new_cache(const model *net, int64_t room);

/* From now on each call of model_next_logits does the same work, of the same shapes, so that a
 * graph can repeat it: it attends to the whole room, through a mask, and counts on the device.
 * `position` is made in the current scope. */
dp_status model_fix_shapes(kv_cache *cache);

/* Reads some tokens after those in the cache, and gives a score for each that could come next.
 * The first call may bring any number, and each later one brings one. */
dp_tensor *model_next_logits(const model *net, kv_cache *cache, const dp_tensor *ids);

/* For training: the mean cross entropy of predicting each token of `ids`, which is [windows,
 * tokens], from those before it. */
dp_tensor *model_loss(const model *net, const dp_tensor *ids, double dropout);

#endif
