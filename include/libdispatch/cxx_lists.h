/* DP_INTS, DP_TENSORS and DP_SCALARS for C++. <libdispatch/value.h> includes this.
 *
 * Note [Lists in C++]
 * In C a list is a compound literal, which lasts to the end of its block. A temporary of C++ ends
 * with its statement, and no compiler would warn of `const dp_ints shape = DP_INTS(2, 3);`. So the
 * temporary is copied to a slot that outlasts it. As in C, there is one slot for each place in the
 * code and each running call of its function: the return address tells the place, and the address
 * of the temporary tells the call. Slots are reused but never freed, so their number is bounded by
 * the program's text and stacks.
 *
 * Coroutines, and calls that the compiler has turned into a loop, can share a slot. So a slot keeps
 * its copies in a ring, and other items go to the next place there. The list before them is filled
 * with failures, so that using it is an error and not another shape. */
#ifndef LIBDISPATCH_CXX_LISTS_H
#define LIBDISPATCH_CXX_LISTS_H

#include <stdlib.h>
#include <string.h>

extern "C++" {
namespace dp_detail {

/* The spare first item keeps an empty list's array legal. */
template <typename Item, int count> struct list { Item items[count + 1]; };

template <typename Item, typename... Given> list<Item, sizeof...(Given)> list_of(Given... given) {
    return {{Item(), static_cast<Item>(given)...}};
}

inline dp_ints as_value(const int64_t *ints, int count) {
    return dp_int_list(ints, count);
}

inline dp_tensors as_value(const dp_tensor *const *tensors, int count) {
    return dp_tensor_list(tensors, count);
}

inline dp_scalars as_value(const dp_scalar *scalars, int count) {
    return dp_scalar_list(scalars, count);
}

inline void spoil(int64_t &item) {
    item = DP_INVALID_SIZE;
}

inline void spoil(const dp_tensor *&item) {
    item = nullptr;
}

inline void spoil(dp_scalar &item) {
    item = dp_int(DP_INVALID_SIZE);
}

template <typename Item, int count> struct slot {
    const void *place, *temporary;
    slot *children[2];
    list<Item, count> ring[61];
    size_t newest;

    dp_value hold(const list<Item, count> &given) {
        if (memcmp(&ring[newest], &given, sizeof given) != 0) {
            for (Item &item : ring[newest].items) spoil(item);
            newest = (newest + 1) % (sizeof ring / sizeof *ring);
            ring[newest] = given;
        }
        return as_value(ring[newest].items + 1, count);
    }
};

/* The slots form a digital search tree, to which threads add without a lock. `use` differs for each
 * use of a macro, so that the compiler cannot merge two calls. It is static so that `root` is no
 * unique symbol, which would keep dlclose from unloading a module. With no memory, the list fails
 * the call that it is passed to. */
template <int use, typename Item, int count>
static __attribute__((noinline)) dp_value in_slot(const list<Item, count> &given) {
    using node = slot<Item, count>;
    static node *root;
    const void *const place = __builtin_return_address(0);
    uint64_t path = reinterpret_cast<uintptr_t>(&given) * UINT64_C(0x9e3779b97f4a7c15);
    for (node **link = &root;; path <<= 1) {
        node *found = __atomic_load_n(link, __ATOMIC_ACQUIRE);
        if (!found) {
            node *made = static_cast<node *>(calloc(1, sizeof(node)));
            if (!made) return as_value(static_cast<const Item *>(nullptr), -1);
            made->place = place;
            made->temporary = &given;
            if (__atomic_compare_exchange_n(link, &found, made, false, __ATOMIC_ACQ_REL,
                                            __ATOMIC_ACQUIRE))
                found = made;
            else free(made);
        }
        if (found->place == place && found->temporary == &given) return found->hold(given);
        link = &found->children[path >> 63];
    }
}

} // namespace dp_detail
}

#define DP_LIST_(type, ...)                                                                        \
    (::dp_detail::in_slot<__COUNTER__>(::dp_detail::list_of<type>(__VA_ARGS__)))
#define DP_INTS(...) DP_LIST_(int64_t, __VA_ARGS__)
#define DP_TENSORS(...) DP_LIST_(const dp_tensor *, __VA_ARGS__)
#define DP_SCALARS(...) DP_LIST_(dp_scalar, __VA_ARGS__)

#endif
