/* The lists of Note [Frames]. */
#include <inttypes.h>
#include <libdispatch/internal/frame.h>
#include <stdlib.h>

enum { FIRST_CAPACITY = 8 };

static size_t item_size(dp_value list) {
    if (list.tag == DP_TAG_SCALARS) return sizeof(dp_scalar);
    return list.tag == DP_TAG_INTS ? sizeof(int64_t) : sizeof(dp_tensor *);
}

/* The lists that this file writes to are its own. */
static void *address_of(dp_value list, int64_t index) {
    return (char *)list.ints + (size_t)index * item_size(list);
}

static void copy_items(dp_value to, int64_t at, dp_value from) {
    if (from.count > 0) memcpy(address_of(to, at), from.ints, (size_t)from.count * item_size(from));
}

/* Unwritten items of the kind that `model` has. Once the frame has failed, so does this. */
static dp_value new_list(dp_frame *frame, dp_value model, int64_t count) {
    dp_value list = {model.tag == DP_TAG_OWNED_TENSORS ? DP_TAG_TENSORS : model.tag, -1, {0}};
    if (count > DP_LONGEST_LIST)
        dp_fail_in_frame(frame, DP_ERROR_ARGUMENT, "a list has at most %d items", DP_LONGEST_LIST);
    if (frame->has_failed) return list;
    const int64_t words = dp_divide_up(count * (int64_t)item_size(list), sizeof(int64_t));
    if (words <= DP_FRAME_WORDS - frame->used) {
        list.ints = frame->room.ints + frame->used;
        frame->used += (int)words;
    } else {
        list.ints = dp_scratch(count, item_size(list));
    }
    if (list.ints) list.count = (int)count;
    return dp_checked_list(frame, list);
}

static const void *find_item(dp_frame *frame, dp_value list, int64_t index) {
    if (index >= -list.count && index < list.count)
        return address_of(list, index < 0 ? index + list.count : index);
    dp_fail_in_frame(frame, DP_ERROR_INDEX, "index %" PRId64 " is outside a list of length %d",
                     index, list.count);
    return NULL;
}

int64_t dp_list_int(dp_frame *frame, dp_ints list, int64_t index) {
    const int64_t *item = find_item(frame, list, index);
    return item ? *item : DP_INVALID_SIZE;
}

const dp_tensor *dp_list_tensor(dp_frame *frame, dp_tensors list, int64_t index) {
    const dp_tensor *const *item = find_item(frame, list, index);
    return item ? *item : NULL;
}

dp_scalar dp_list_scalar(dp_frame *frame, dp_scalars list, int64_t index) {
    const dp_scalar *item = find_item(frame, list, index);
    return item ? *item : dp_int(DP_INVALID_SIZE);
}

dp_value dp_list_copy(dp_frame *frame, dp_value list) {
    return dp_is_absent(list) ? list : dp_list_repeat(frame, list, 1);
}

dp_value dp_list_concat(dp_frame *frame, dp_value first, dp_value second) {
    const dp_value list = new_list(frame, first, (int64_t)first.count + second.count);
    if (list.count <= 0) return list;
    copy_items(list, 0, first);
    copy_items(list, first.count, second);
    return list;
}

dp_value dp_list_repeat(dp_frame *frame, dp_value list, int64_t times) {
    times = dp_min_i64(dp_max_i64(times, 0), DP_LONGEST_LIST + 1);
    const dp_value repeated = new_list(frame, list, list.count * times);
    for (int at = 0; at < repeated.count; at += list.count) copy_items(repeated, at, list);
    return repeated;
}

/* How many steps start before `stop`, or any number that is too many for a list. */
static int64_t count_steps(dp_frame *frame, int64_t start, int64_t stop, int64_t step) {
    if (step == 0) return dp_fail_in_frame(frame, DP_ERROR_ARGUMENT, "a step cannot be 0");
    if (step > 0 ? start >= stop : start <= stop) return 0;
    const uint64_t ahead = (uint64_t)stop - (uint64_t)start;
    const uint64_t later = step > 0 ? (ahead - 1) / (uint64_t)step : (-ahead - 1) / -(uint64_t)step;
    return later < DP_LONGEST_LIST ? (int64_t)later + 1 : DP_LONGEST_LIST + 1;
}

static int64_t clamp_bound(int64_t bound, int count, bool is_backward) {
    if (bound < 0) return dp_max_i64(bound, -(int64_t)count - is_backward) + count;
    return dp_min_i64(bound, count - is_backward);
}

dp_value dp_list_slice(dp_frame *frame, dp_value list, dp_scalar start, dp_scalar stop,
                       dp_scalar step) {
    const int64_t stride = dp_is_absent(step) ? 1 : step.integer;
    const bool is_backward = stride < 0;
    if (dp_is_absent(start)) start = dp_int(is_backward ? INT64_MAX : 0);
    if (dp_is_absent(stop)) stop = dp_int(is_backward ? INT64_MIN : INT64_MAX);
    const int64_t first = clamp_bound(start.integer, list.count, is_backward);
    const int64_t end = clamp_bound(stop.integer, list.count, is_backward);
    const dp_value part = new_list(frame, list, count_steps(frame, first, end, stride));
    for (int i = 0; i < part.count; i++)
        memcpy(address_of(part, i), address_of(list, first + i * stride), item_size(list));
    return part;
}

/* The capacity is the count, rounded up to a power of two. */
dp_value dp_list_append(dp_frame *frame, dp_value list, dp_value item) {
    const int count = list.count;
    if (frame->has_failed) return new_list(frame, list, 0);
    if (count == 0 || (count >= FIRST_CAPACITY && !(count & (count - 1)))) {
        const dp_value larger = new_list(frame, list, count ? 2 * count : FIRST_CAPACITY);
        if (larger.count < 0) return larger;
        copy_items(larger, 0, list);
        list = larger;
    }
    void *end = address_of(list, count);
    if (list.tag == DP_TAG_SCALARS) *(dp_scalar *)end = item;
    else if (list.tag == DP_TAG_INTS) *(int64_t *)end = item.integer;
    else *(const dp_tensor **)end = dp_is_absent(item) ? DP_NONE : item.tensor;
    list.count = count + 1;
    return list;
}

dp_value dp_list_expect(dp_frame *frame, dp_value list, int count) {
    if (list.count == count) return list;
    dp_fail_in_frame(frame, DP_ERROR_SHAPE, "expected a list of length %d, but its length is %d",
                     count, list.count);
    return new_list(frame, list, 0);
}

dp_ints dp_ints_range(dp_frame *frame, int64_t start, int64_t stop, int64_t step) {
    const dp_ints list = new_list(frame, DP_INTS(), count_steps(frame, start, stop, step));
    for (int i = 0; i < list.count; i++)
        *(int64_t *)address_of(list, i) = i ? list.ints[i - 1] + step : start;
    return list;
}

static int compare_ints(const void *first, const void *second) {
    const int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

dp_ints dp_ints_sorted(dp_frame *frame, dp_ints list) {
    const dp_ints sorted = dp_list_copy(frame, list);
    if (sorted.count > 1)
        qsort(address_of(sorted, 0), (size_t)sorted.count, sizeof(int64_t), compare_ints);
    return sorted;
}

dp_ints dp_ints_broadcast(dp_frame *frame, dp_ints first, dp_ints second) {
    const dp_ints shape = new_list(frame, first, dp_max_i64(first.count, second.count));
    for (int back = 1; back <= shape.count; back++) {
        const int64_t a = back <= first.count ? first.ints[first.count - back] : 1;
        const int64_t b = back <= second.count ? second.ints[second.count - back] : 1;
        if (a != b && a != 1 && b != 1) {
            dp_fail_in_frame(frame, DP_ERROR_SHAPE, "shapes %s and %s do not broadcast",
                             dp_shape_text(first).text, dp_shape_text(second).text);
            return new_list(frame, first, 0);
        }
        *(int64_t *)address_of(shape, shape.count - back) = a == 1 ? b : a;
    }
    return shape;
}

int64_t dp_ints_sum(dp_frame *frame, dp_ints list) {
    int64_t sum = 0;
    for (int i = 0; i < list.count; i++) sum = dp_checked_add(frame, sum, list.ints[i]);
    return sum;
}

int64_t dp_ints_prod(dp_frame *frame, dp_ints list) {
    int64_t product = dp_ints_count(list, 0) == 0;
    for (int i = 0; i < list.count; i++) product = dp_checked_mul(frame, product, list.ints[i]);
    return product;
}

static int64_t extreme(dp_frame *frame, dp_ints list, int64_t (*choose)(int64_t, int64_t)) {
    if (list.count <= 0)
        return dp_fail_in_frame(frame, DP_ERROR_ARGUMENT, "an empty list has no min or max");
    int64_t chosen = list.ints[0];
    for (int i = 1; i < list.count; i++) chosen = choose(chosen, list.ints[i]);
    return chosen;
}

static int64_t lesser(int64_t a, int64_t b) {
    return dp_min_i64(a, b);
}

static int64_t greater(int64_t a, int64_t b) {
    return dp_max_i64(a, b);
}

int64_t dp_ints_min(dp_frame *frame, dp_ints list) {
    return extreme(frame, list, lesser);
}

int64_t dp_ints_max(dp_frame *frame, dp_ints list) {
    return extreme(frame, list, greater);
}

int64_t dp_ints_index(dp_frame *frame, dp_ints list, int64_t item) {
    for (int i = 0; i < list.count; i++)
        if (list.ints[i] == item) return i;
    if (frame->has_failed) return DP_INVALID_SIZE;
    return dp_fail_in_frame(frame, DP_ERROR_ARGUMENT, "%" PRId64 " is not in %s", item,
                            dp_value_text(list).text);
}
