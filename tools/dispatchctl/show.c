/* `list` and `show`. */
#include "commands.h"
#include "debug/glob.h"
#include "json.h"
#include "slots.h"
#include <stdio.h>

static void put_operator_members(const dp_op *op) {
    int line = -1;
    json_text("name", op->name);
    json_text("schema", op->schema);
    json_text("doc", op->doc);
    json_text("file", dp_op_place(op, &line));
    json_number("line", line);
}

static dp_status fail_to_match(const char *glob) {
    if (!strpbrk(glob, "*?[,") && !find_operator(glob)) return dp_error_code();
    return DP_FAIL(DP_ERROR_NOT_FOUND, "no operator matches '%s'", glob);
}

dp_status list_operators(request asked) {
    const char *glob = *asked.words ? *asked.words : "*";
    int count = 0;
    const dp_op *op;
    for (int i = 0; (op = dp_op_at(i)); i++) {
        if (!dp_name_matches(op->name, glob)) continue;
        if (count++ == 0 && asked.wants_json) json_open(NULL, '[');
        if (!asked.wants_json) {
            puts(op->schema);
            continue;
        }
        json_open(NULL, '{');
        put_operator_members(op);
        json_close('}');
    }
    if (count == 0) return fail_to_match(glob);
    if (asked.wants_json) json_close(']');
    return DP_OK;
}

/* Leaves out the keys that have nothing to do with the operator. */
static bool is_shown(const dp_op *op, dp_key key) {
    const dp_kernel *kernel = dp_kernel_in_slot(op, key, NULL);
    if (!dp_key_name(key) || falls_through(kernel) || key == DP_KEY_CAPTURE) return false;
    return kernel || key < DP_KEY_AUTOCAST;
}

static void put_slot(const dp_op *op, dp_key key) {
    const dp_kernel *kernel = dp_kernel_in_slot(op, key, NULL);
    json_open(NULL, '{');
    json_text("key", dp_key_name(key));
    put_kernel_members(kernel, key);
    json_open("covers", '[');
    while (kernel && (kernel = dp_kernel_in_slot(op, key, kernel)) && !falls_through(kernel)) {
        json_open(NULL, '{');
        put_kernel_members(kernel, key);
        json_close('}');
    }
    json_close(']');
    json_close('}');
}

static void print_slot(const dp_op *op, dp_key key) {
    const dp_kernel *kernel = dp_kernel_in_slot(op, key, NULL);
    if (!kernel) printf("%-20s none\n", dp_key_name(key));
    for (const char *label = dp_key_name(key); kernel && !falls_through(kernel);
         kernel = dp_kernel_in_slot(op, key, kernel), label = "  which covers")
        printf("%-20s %-26s %-26s %s\n", label, kernel->name, rule_of(kernel, key),
               source_of(kernel));
}

dp_status show_operator(request asked) {
    const dp_op *op = find_operator(*asked.words);
    DP_TRY(dp_status_of(op));
    if (asked.wants_json) {
        json_open(NULL, '{');
        put_operator_members(op);
        json_open("table", '[');
    } else {
        int line;
        const char *file = dp_op_place(op, &line);
        puts(op->schema);
        if (file) printf("%s:%d\n", file, line);
        if (*op->doc) printf("\n%s\n", op->doc);
        printf("\n%-20s %-26s %-26s %s\n", "key", "kernel", "rule", "source");
    }
    for (int key = DP_KEY_COUNT - 1; key >= 0; key--)
        if (is_shown(op, (dp_key)key)) (asked.wants_json ? put_slot : print_slot)(op, (dp_key)key);
    if (asked.wants_json) {
        json_close(']');
        json_close('}');
    }
    return DP_OK;
}
