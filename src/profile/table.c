/* A profile as a table. */
#include "base/error.h"
#include "base/host_memory.h"
#include "base/json_escape.h"
#include "base/output.h"
#include "profile/profile.h"
#include <inttypes.h>
#include <stdlib.h>

enum { WIDEST_NAME = 48 };

typedef struct request {
    const dp_profile *profile;
    dp_row_order order;
    int row_limit;
    bool is_of_modules;
} request;

typedef struct weighted_row {
    int64_t weight;
    const dp_profile_row *row;
} weighted_row;

static int64_t weight_of(const dp_profile_row *row, dp_row_order order) {
    const int64_t weights[] = {
        [DP_BY_TIME] = dp_max_i64(row->cpu_total, row->device_total),
        [DP_BY_CPU_TOTAL] = row->cpu_total,
        [DP_BY_CPU_SELF] = row->cpu_self,
        [DP_BY_DEVICE_TOTAL] = row->device_total,
        [DP_BY_CALLS] = row->calls,
        [DP_BY_MEMORY] = row->cpu_bytes + row->device_bytes,
        [DP_BY_PEAK] = dp_max_i64(row->cpu_peak, row->device_peak),
    };
    return weights[order];
}

static int heaviest_first(const void *first, const void *second) {
    const weighted_row *a = first, *b = second;
    if (a->weight != b->weight) return a->weight > b->weight ? -1 : 1;
    return strcmp(a->row->name, b->row->name);
}

static bool starts_character(char byte) {
    return (byte & 0xc0) != 0x80;
}

/* Cut or padded to its column, by characters and not by bytes. */
static void put_name(FILE *file, const char *name) {
    char escaped[8 * WIDEST_NAME];
    int length = 0, width = 0;
    for (const char *each = dp_json_escape(escaped, sizeof escaped, name); *each; each++)
        length += starts_character(*each);
    const int shown = length > WIDEST_NAME ? WIDEST_NAME - (int)strlen("...") : length;
    for (const char *each = escaped; *each && (width += starts_character(*each)) <= shown; each++)
        fputc(*each, file);
    fprintf(file, "%-*s", WIDEST_NAME - shown, length > shown ? "..." : "");
}

/* A module's name ends with what sets it apart, so a long one loses its first parts. */
static void put_module_name(FILE *file, const char *name) {
    char shortened[WIDEST_NAME + 1] = "..";
    const size_t length = strlen(name);
    const char *rest = length > WIDEST_NAME ? strchr(name + length - (WIDEST_NAME - 2), '.') : NULL;
    if (rest) dp_append(shortened, sizeof shortened, "%s", rest);
    put_name(file, rest ? shortened : name);
}

static void put_cell(FILE *file, int64_t amount, dp_quantity (*text_of)(int64_t)) {
    fprintf(file, " %11s", amount ? text_of(amount).text : "-");
}

static void put_row(FILE *file, const dp_profile_row *row) {
    (row->kind == DP_ROW_MODULE ? put_module_name : put_name)(file, row->name);
    put_cell(file, row->cpu_total, dp_time_text);
    put_cell(file, row->cpu_self, dp_time_text);
    put_cell(file, row->device_total, dp_time_text);
    fprintf(file, " %9" PRId64, row->calls);
    put_cell(file, row->cpu_bytes, dp_bytes_text);
    put_cell(file, row->device_bytes, dp_bytes_text);
    put_cell(file, row->cpu_peak, dp_bytes_text);
    put_cell(file, row->device_peak, dp_bytes_text);
    fputc('\n', file);
}

static void put_footer(FILE *file, const dp_profile *profile, int shown, int count) {
    fprintf(file, "%d of %d rows, over %s", shown, count,
            dp_time_text(profile->end - profile->start).text);
    if (*profile->method.text) fprintf(file, "; devices were timed by %s", profile->method.text);
    fprintf(file, "\npeak memory in use: %s on the CPU", dp_bytes_text(profile->cpu_peak).text);
    if (profile->device_peak)
        fprintf(file, ", %s on a device", dp_bytes_text(profile->device_peak).text);
    fputc('\n', file);
    for (dp_loss loss = 0; loss < DP_LOSS_COUNT; loss++)
        if (profile->losses[loss]) fprintf(file, "%s\n", dp_loss_text(profile, loss).text);
}

static dp_status print_table(FILE *file, const void *subject) {
    const request *table = subject;
    weighted_row *sorted = dp_alloc_record((size_t)table->profile->row_count * sizeof *sorted);
    DP_TRY(dp_status_of(sorted));
    int count = 0;
    const dp_profile_row *row;
    for (int i = 0; (row = dp_profile_row_at(table->profile, i)); i++)
        if ((row->kind == DP_ROW_MODULE) == table->is_of_modules)
            sorted[count++] = (weighted_row){weight_of(row, table->order), row};
    qsort(sorted, (size_t)count, sizeof *sorted, heaviest_first);

    const int shown = table->row_limit && table->row_limit < count ? table->row_limit : count;
    flockfile(file);
    fprintf(file, "%-*s %11s %11s %11s %9s %11s %11s %11s %11s\n", WIDEST_NAME, "Name", "CPU total",
            "Self CPU", "CUDA total", "Calls", "CPU memory", "CUDA memory", "CPU peak",
            "CUDA peak");
    for (int i = 0; i < shown; i++) put_row(file, sorted[i].row);
    put_footer(file, table->profile, shown, count);
    funlockfile(file);
    free(sorted);
    return DP_OK;
}

static dp_status write_table(const char *caller, const char *path, request table) {
    if (!table.profile) return dp_fail_on_null(caller, "profile");
    if ((unsigned)table.order > DP_BY_PEAK)
        return dp_fail_in(caller, DP_ERROR_ARGUMENT, "%d is not a dp_row_order", (int)table.order);
    if (table.row_limit < 0)
        return dp_fail_in(caller, DP_ERROR_ARGUMENT,
                          "row_limit is %d; it must be positive, or 0 for none", table.row_limit);
    return dp_status_from(caller, dp_print_to(path, print_table, &table));
}

dp_status dp_profile_write_table(const dp_profile *profile, const char *path, dp_row_order order,
                                 int row_limit) {
    return write_table(__func__, path, (request){profile, order, row_limit, false});
}

dp_status dp_profile_write_modules(const dp_profile *profile, const char *path, dp_row_order order,
                                   int row_limit) {
    return write_table(__func__, path, (request){profile, order, row_limit, true});
}
