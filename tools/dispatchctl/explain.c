/* `explain`: follows a call down its keys, as the dispatcher would. */
#include "base/suggest.h"
#include "commands.h"
#include "json.h"
#include "slots.h"
#include <libdispatch/internal/autograd.h>
#include <stdio.h>
#include <strings.h>

static dp_status add_key(dp_keys *keys, const char *word, size_t length) {
    if (length == strlen("Autograd") && strncasecmp(word, "Autograd", length) == 0) {
        *keys |= DP_AUTOGRAD_KEYS; /* until the backend is known */
        return DP_OK;
    }
    dp_suggestion suggestion = {.word = word, .length = length};
    for (dp_key key = 0; key < DP_KEY_COUNT; key++) {
        const char *name = dp_key_name(key);
        dp_consider_name(&suggestion, name);
        if (!name || strlen(name) != length || strncasecmp(name, word, length) != 0) continue;
        *keys |= DP_KEY_BIT(key);
        /* A tensor that needs gradients has its backend's key too. */
        if (DP_KEY_BIT(key) & DP_AUTOGRAD_KEYS)
            *keys |= DP_KEY_BIT(key - DP_KEY_AUTOGRAD_CPU + DP_KEY_CPU);
        return DP_OK;
    }
    return DP_FAIL(DP_ERROR_ARGUMENT, "a call carries no key named '%.*s'%s", (int)length, word,
                   suggestion.best ? dp_suggestion_text(&suggestion).text
                                   : "; keys are such as CPU, CUDA and AutogradCUDA");
}

static dp_status read_keys(char *const *words, dp_keys *keys) {
    *keys = 0;
    for (; *words; words++) {
        size_t length;
        for (const char *word = *words; *(word += strspn(word, ",+ ")); word += length)
            DP_TRY(add_key(keys, word, length = strcspn(word, ",+ ")));
    }
    if (!(*keys & DP_BACKEND_KEYS)) *keys |= DP_KEY_BIT(DP_KEY_CPU);
    const dp_keys devices = (*keys | *keys >> (DP_KEY_SPARSE_CPU - DP_KEY_CPU)) &
                            (DP_KEY_BIT(DP_KEY_PRIVATE_USE_1 + 1) - 1);
    *keys &= ~DP_AUTOGRAD_KEYS | devices << (DP_KEY_AUTOGRAD_CPU - DP_KEY_CPU);
    return DP_OK;
}

static const char *why_chosen(const dp_kernel *kernel, dp_key key) {
    if (!kernel) return "no kernel, alias or fallback serves this key, so the call fails";
    if (falls_through(kernel)) return "the operator has no kernel on this key, which falls through";
    if (kernel->precedence == DP_PRECEDENCE_FALLBACK)
        return "the key's fallback, for want of any other kernel";
    if (kernel->precedence == DP_PRECEDENCE_NOT_IMPLEMENTED)
        return "it has no derivative, so backward through the result is an error";
    if (kernel->key == key)
        return kernel->serial ? "the newest kernel registered on this key"
                              : "the operator's own kernel for this key";
    if (kernel->key == DP_KEY_AUTOGRAD) return "the Autograd alias serves each autograd key";
    if (kernel->key == DP_KEY_COMPOSITE_EXPLICIT_AUTOGRAD)
        return "CompositeExplicitAutograd serves each backend that has no kernel of its own";
    return DP_KEY_BIT(key) & DP_AUTOGRAD_KEYS
               ? "CompositeImplicitAutograd: the operators that it calls are recorded in its place"
               : "CompositeImplicitAutograd serves each backend that has no kernel of its own";
}

/* Nothing says what such a kernel does with a call. */
static bool is_registered(const dp_kernel *kernel) {
    return kernel && kernel->serial && !falls_through(kernel);
}

static void put_step(request asked, const dp_kernel *kernel, dp_key key, bool is_presumed) {
    if (asked.wants_json) {
        json_open(NULL, '{');
        json_text("key", dp_key_name(key));
        put_kernel_members(kernel, key);
        json_text("why", why_chosen(kernel, key));
        json_close('}');
        return;
    }
    if (is_presumed) puts("and if that passes the call on:");
    printf("%s -> %s", dp_key_name(key), kernel ? kernel->name : "none");
    if (is_registered(kernel)) printf(", from %s", source_of(kernel));
    printf("\n    %s\n", why_chosen(kernel, key));
}

/* The keys that a kernel passes its call on to; none if it is the last. */
static dp_keys keys_after(const dp_kernel *kernel, dp_keys keys) {
    const dp_context context = {kernel, keys};
    if (!kernel || kernel->key == DP_KEY_COMPOSITE_IMPLICIT_AUTOGRAD) return 0;
    return DP_KEY_BIT(dp_highest_key(keys)) & DP_AUTOGRAD_KEYS ? dp_keys_below_autograd(context)
                                                               : dp_keys_below(context);
}

dp_status explain_call(request asked) {
    const dp_op *op = find_operator(*asked.words);
    DP_TRY(dp_status_of(op));
    dp_keys keys;
    DP_TRY(read_keys(asked.words + 1, &keys));
    if (asked.wants_json) {
        json_open(NULL, '{');
        json_text("name", op->name);
        json_open("steps", '[');
    }
    for (bool is_presumed = false; keys;) {
        const dp_key key = dp_highest_key(keys);
        const dp_kernel *kernel = NULL, *covered = dp_kernel_in_slot(op, key, NULL);
        do {
            put_step(asked, kernel = covered, key, is_presumed);
            is_presumed = is_registered(kernel);
        } while (is_presumed && (covered = dp_kernel_in_slot(op, key, kernel)) &&
                 !falls_through(covered));
        keys = falls_through(kernel) ? keys & ~DP_KEY_BIT(key) : keys_after(kernel, keys);
    }
    if (asked.wants_json) {
        json_close(']');
        json_close('}');
    }
    return DP_OK;
}
