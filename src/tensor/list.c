/* Lists of tensors, and of ints, as results.
 *
 * A list's array is the memory of a tensor, whose deleter releases the items. That tensor's handle
 * stands just before the first item, so scopes own a list as they own any other result. */
#include "base/error.h"
#include "base/hooks.h"
#include "tensor/tensor.h"
#include <libdispatch/internal/arguments.h>
#include <stdlib.h>

typedef struct owned_list {
    dp_retired retired;   /* it outlasts its release as its handles do, so that a use is an error */
    int count;            /* of the items that are tensors */
    bool is_tracked;      /* by DP_CHECK_LEAKS */
    dp_tensor *handles[]; /* the owner's, and then the items */
} owned_list;

_Static_assert(sizeof(dp_tensor *) == sizeof(int64_t), "an item's place holds either");

dp_tensor *dp_give_to_list(dp_tensor *item) {
    item = dp_keep(item);
    if (dp_is_tensor(item)) item->owner = DP_OWNED_BY_LIST;
    return item;
}

dp_tensor *dp_take_from_list(dp_tensor *item) {
    if (dp_is_tensor(item)) item->owner = 0;
    return item;
}

static void delete_list(void *context) {
    owned_list *list = context;
    for (int i = 1; i <= list->count; i++) dp_release(dp_take_from_list(list->handles[i]));
    if (list->is_tracked) dp_hooks.free_later(list);
    else dp_free_after_quarantine(&list->retired);
}

dp_tensors dp_new_list(dp_tensors items) {
    if (dp_is_failure(items)) {
        dp_fail_on_null(__func__, "an item");
        return dp_failed_list();
    }
    owned_list *list = malloc(sizeof *list + (1 + (size_t)items.count) * sizeof(dp_tensor *));
    if (!list) {
        dp_set_error(DP_ERROR_MEMORY, "out of host memory: cannot allocate a list");
        return dp_failed_list();
    }
    list->is_tracked = dp_is_watching(DP_WATCH_LEAKS);
    const bool are_ints = dp_is_ints(items);
    list->count = are_ints ? 0 : items.count;
    if (are_ints && items.count > 0)
        memcpy(list->handles + 1, items.ints, (size_t)items.count * sizeof *items.ints);
    bool is_whole = true;
    for (int i = 0; i < list->count; i++) {
        list->handles[1 + i] = dp_give_to_list(dp_ref(items.tensors[i]));
        is_whole = is_whole && list->handles[1 + i];
    }
    const dp_geometry geometry = dp_row_major(DP_INTS(0));
    list->handles[0] =
        is_whole ? dp_from_blob(list, &geometry, DP_U8, dp_cpu(), delete_list, list) : NULL;
    if (list->handles[0])
        return (dp_tensors){are_ints ? DP_TAG_OWNED_INTS : DP_TAG_OWNED_TENSORS,
                            items.count,
                            {.tensors = (const dp_tensor *const *)list->handles + 1}};
    delete_list(list);
    return dp_failed_list();
}

static dp_tensor *owner_of(dp_tensors list) {
    const bool is_owned = list.tag == DP_TAG_OWNED_TENSORS || list.tag == DP_TAG_OWNED_INTS;
    return is_owned ? (dp_tensor *)list.tensors[-1] : NULL;
}

void dp_release_list(dp_tensors list) {
    dp_release(owner_of(list));
}

dp_tensors dp_escape_list(dp_tensors list) {
    const dp_tensor *owner = owner_of(list);
    if (!owner && !dp_is_ints(list) && (list.tag != DP_TAG_TENSORS || list.count < 0)) return list;
    if (owner && !dp_expect_tensor(__func__, owner)) return dp_failed_list();
    if (!owner || !dp_innermost_scope_holds(owner)) list = dp_new_list(list);
    if (dp_this_thread.scope_depth == 0) return list;
    return dp_escape(owner_of(list)) ? list : dp_failed_list();
}

dp_tensors dp_keep_list(dp_tensors list) {
    return !owner_of(list) || dp_keep(owner_of(list)) ? list : dp_failed_list();
}
