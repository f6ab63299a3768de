/* sort and topk, by a radix sort of keys; see Note [Sort keys].
 *
 * topk gathers candidates until it has somewhat more than twice what it wants, sorts them, and
 * drops the surplus. From then on an element has to beat the last candidate kept. Few elements do,
 * so most of a long line is skipped in a vectorised loop. sort has room for the whole line. */
#include "ops/sort/sort.h"

#include "ops_kernels.h"

enum { RADIX = 256, FEW = 48, BLOCK = 64 };

typedef struct item {
    uint64_t key;
    int64_t index;
} item;

static void insertion_sort(item *items, int64_t count) {
    for (int64_t next = 1; next < count; next++) {
        const item moved = items[next];
        int64_t place = next;
        for (; place > 0 && items[place - 1].key > moved.key; place--)
            items[place] = items[place - 1];
        items[place] = moved;
    }
}

/* A stable sort. Returns whichever of the two arrays holds the result. */
static item *sort_items(item *items, item *spare, int64_t count) {
    if (count <= FEW) {
        insertion_sort(items, count);
        return items;
    }
    uint64_t varying = 0;
    for (int64_t i = 0; i < count; i++) varying |= items[i].key ^ items[0].key;
    for (int shift = 0; shift < 64; shift += 8) {
        if ((varying >> shift) % RADIX == 0) continue;
        int64_t offsets[RADIX] = {0};
        for (int64_t i = 0; i < count; i++) offsets[(items[i].key >> shift) % RADIX]++;
        for (int64_t digit = 0, before = 0; digit < RADIX; digit++) {
            const int64_t equal = offsets[digit];
            offsets[digit] = before;
            before += equal;
        }
        for (int64_t i = 0; i < count; i++)
            spare[offsets[(items[i].key >> shift) % RADIX]++] = items[i];
        item *const sorted = spare;
        spare = items;
        items = sorted;
    }
    return items;
}

/* Turns bits into keys, and finds the minimum key of each BLOCK. */
DP_INLINE void make_keys(dp_sort_order order, uint64_t *keys, int64_t count, uint64_t *min_keys) {
    for (int64_t first = 0; first < count; first += BLOCK) {
        uint64_t min_key = UINT64_MAX;
        for (int64_t i = first; i < dp_min_i64(first + BLOCK, count); i++) {
            keys[i] = dp_sort_key(order, keys[i]);
            min_key = keys[i] < min_key ? keys[i] : min_key;
        }
        min_keys[first / BLOCK] = min_key;
    }
}
DP_CPU_VARIANTS(make_keys, (dp_sort_order order, uint64_t *keys, int64_t count, uint64_t *min_keys),
                (order, keys, count, min_keys));

/* An integer dtype that carries an element's bits. */
static dp_dtype bits_dtype_of(const dp_sort_job *job) {
    switch (job->element_size) {
    case 1: return DP_U8;
    case 2: return DP_I16;
    case 4: return DP_I32;
    default: return DP_I64;
    }
}

static int64_t capacity_for(const dp_sort_job *job) {
    return dp_min_i64(job->lines.length, 2 * job->count + BLOCK);
}

/* Returns the line's smallest items, in order. `items` has room for twice the capacity. */
static const item *smallest_items(const dp_sort_job *job, const char *line, item *items) {
    const int64_t length = job->lines.length, capacity = capacity_for(job);
    const int64_t stride = job->lines.inner * job->element_size;
    _Alignas(64) uint64_t keys[DP_RUN_LENGTH], min_keys[DP_RUN_LENGTH / BLOCK];
    uint64_t limit = UINT64_MAX; /* the greatest key that may yet be wanted */
    int64_t held = 0;
    for (int64_t first = 0; first < length; first += DP_RUN_LENGTH) {
        const int64_t count = dp_min_i64(length - first, DP_RUN_LENGTH);
        const dp_span to = dp_dense_span(keys, DP_I64),
                      from = {(char *)line + first * stride, stride, bits_dtype_of(job)};
        dp_cpu_convert(&to, &from, count);
        make_keys_variants[dp_cpu_isa()](job->order, keys, count, min_keys);
        for (int64_t block = 0; block < count; block += BLOCK) {
            if (min_keys[block / BLOCK] > limit) continue;
            for (int64_t i = block; i < dp_min_i64(block + BLOCK, count); i++) {
                if (keys[i] > limit) continue;
                if (held == capacity) {
                    held = job->count;
                    memmove(items, sort_items(items, items + capacity, capacity),
                            held * sizeof *items);
                    if (items[held - 1].key == 0) return items;
                    limit = items[held - 1].key - 1;
                }
                items[held++] = (item){keys[i], first + i};
            }
        }
    }
    return sort_items(items, items + capacity, held);
}

static void sort_line(const dp_sort_job *job, int64_t line, item *scratch) {
    const int64_t inner = job->lines.inner, size = job->element_size;
    const int64_t slab = line / inner * inner, column = line % inner;
    const char *input = job->input + (slab * job->lines.length + column) * size;
    const item *items = smallest_items(job, input, scratch);
    const dp_dtype bits_dtype = bits_dtype_of(job);
    for (int64_t i = 0; i < job->count; i++) {
        const int64_t place = slab * job->count + i * inner + column;
        job->indices[place] = items[i].index;
        dp_store_integer(job->values + place * size, bits_dtype,
                         dp_load_integer(input + items[i].index * inner * size, bits_dtype));
    }
}

/* Each partition of the lines has scratch memory of its own, since a task cannot fail. */
typedef struct partitioning {
    const dp_sort_job *job;
    int64_t line_count, lines_each, items_each;
    item *scratch;
} partitioning;

static void sort_partitions(int64_t begin, int64_t end, void *context) {
    const partitioning *plan = context;
    const int64_t last = dp_min_i64(end * plan->lines_each, plan->line_count);
    for (int64_t line = begin * plan->lines_each; line < last; line++)
        sort_line(plan->job, line, plan->scratch + begin * plan->items_each);
}

dp_status sort_cpu(const dp_sort_job *job) {
    enum { MIN_PARTITION = DP_GRAIN / 8 }; /* in elements; sorting is costly work */
    partitioning plan = {.job = job,
                         .line_count = job->lines.outer * job->lines.inner,
                         .items_each = 2 * capacity_for(job)};
    plan.lines_each = dp_max_i64(dp_divide_up(plan.line_count, dp_num_threads()),
                                 MIN_PARTITION / job->lines.length);
    const int64_t partition_count = dp_divide_up(plan.line_count, plan.lines_each);
    const size_t bytes = partition_count * plan.items_each * sizeof(item);
    plan.scratch = dp_alloc(bytes);
    DP_TRY(dp_status_of(plan.scratch));
    dp_parallel_for(partition_count, 1, sort_partitions, &plan);
    dp_free(plan.scratch, bytes);
    return DP_OK;
}
