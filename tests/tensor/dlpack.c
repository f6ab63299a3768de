/* DLPack's structs, in and out. tests/python has the exchanges with NumPy and PyTorch, which hold
 * the layouts to theirs. */
#include "../src/io/dlpack_abi.h"
#include "support/host_backend.h"
#include "support/tensors.h"
#include <libdispatch/dlpack.h>

static float floats[8];
static int deletions;

static void count_deletion(DP_UNUSED dl_versioned *managed) {
    deletions++;
}

static void count_legacy_deletion(DP_UNUSED dl_legacy *managed) {
    deletions++;
}

/* A struct over the floats 0 to 7, which lasts until the next is asked for. */
static dl_versioned *offer(dp_ints sizes, dp_ints strides) {
    static dl_versioned managed;
    for (int i = 0; i < DP_COUNT(floats); i++) floats[i] = (float)i;
    deletions = 0;
    managed = (dl_versioned){.major = 1,
                             .deleter = count_deletion,
                             .tensor = {.data = floats,
                                        .device_type = DL_CPU,
                                        .ndim = sizes.count,
                                        .code = DL_FLOAT,
                                        .bits = 32,
                                        .lanes = 1,
                                        .sizes = DP_UNCONST(int64_t *, sizes.ints),
                                        .strides = DP_UNCONST(int64_t *, strides.ints)}};
    return &managed;
}

static dl_versioned *offer_pair(void) {
    static const int64_t size = 2;
    return offer(dp_int_list(&size, 1), DP_ABSENT);
}

TEST(an_import_starts_at_its_byte_offset) {
    dl_versioned *managed = offer_pair();
    managed->tensor.byte_offset = 12;
    const dp_tensor *imported = dp_from_dlpack(managed);
    assert_same(imported, on_cpu("[3, 4]"));
    assert_ptr_equal(dp_data(imported), floats + 3);
}

TEST(an_import_has_the_strides_given_or_else_row_major_ones) {
    assert_same(dp_from_dlpack(offer(DP_INTS(2, 2), DP_ABSENT)), on_cpu("[[0, 1], [2, 3]]"));
    assert_same(dp_from_dlpack(offer(DP_INTS(2, 2), DP_INTS(1, 4))), on_cpu("[[0, 4], [1, 5]]"));
    assert_same(dp_from_dlpack(offer(DP_INTS(2, 2), DP_INTS(0, 1))), on_cpu("[[0, 1], [0, 1]]"));
    assert_same(dp_from_dlpack(offer(DP_ABSENT, DP_ABSENT)), on_cpu("0"));
}

TEST(a_negative_stride_passes_only_where_no_step_is_taken) {
    assert_same(dp_from_dlpack(offer(DP_INTS(1, 2), DP_INTS(-2, 1))), on_cpu("[[0, 1]]"));
    assert_shape(dp_from_dlpack(offer(DP_INTS(0, 2), DP_INTS(2, -1))), 0, 2);
    assert_fails(dp_from_dlpack(offer(DP_INTS(2), DP_INTS(-1))), DP_ERROR_SHAPE, "dp_from_dlpack",
                 "[-1]", "negative");
}

TEST(the_deleter_runs_once_after_the_last_view) {
    dp_tensor *imported = dp_from_dlpack(offer_pair()), *view = dp_select(imported, 0, 1);
    dp_release(imported);
    assert_int_equal(deletions, 0);
    dp_release(view);
    assert_int_equal(deletions, 1);
}

TEST(the_deleter_may_be_null_and_a_later_minor_version_is_read) {
    dl_versioned *managed = offer_pair();
    managed->deleter = NULL;
    managed->minor = 99;
    assert_same(dp_from_dlpack(managed), on_cpu("[0, 1]"));
}

TEST(a_legacy_struct_is_imported_or_refused_alike) {
    dl_legacy managed = {offer_pair()->tensor, NULL, count_legacy_deletion};
    dp_tensor *imported = dp_from_dlpack_legacy(&managed);
    assert_same(imported, on_cpu("[0, 1]"));
    dp_release(imported);
    assert_int_equal(deletions, 1);
    managed.tensor.lanes = 4;
    assert_fails(dp_from_dlpack_legacy(&managed), DP_ERROR_DTYPE, "4 lanes");
    assert_int_equal(deletions, 2);
}

/* Spoils a good struct with `change`. The import must fail, and give the struct back. */
#define assert_refused(change, ...)                                                                \
    do {                                                                                           \
        dl_versioned *managed = offer_pair();                                                      \
        (change);                                                                                  \
        assert_fails(dp_from_dlpack(managed), __VA_ARGS__);                                        \
        assert_int_equal(deletions, 1);                                                            \
    } while (0)

TEST(a_struct_of_another_kind_is_refused_and_deleted) {
    assert_refused(managed->major = 2, DP_ERROR_UNSUPPORTED, "DLPack 2.0");
    assert_refused(managed->tensor.code = DL_UINT, DP_ERROR_DTYPE, "uint32");
    assert_refused(managed->tensor.code = 200, DP_ERROR_DTYPE, "code 200");
    assert_refused(managed->tensor.device_type = 10, DP_ERROR_DEVICE, "type 10");
}

TEST(a_damaged_struct_is_refused_and_deleted) {
    int64_t negative = -2, huge = INT64_MAX, nine[9] = {0};
    assert_refused(managed->tensor.ndim = -1, DP_ERROR_SHAPE, "ndim is -1");
    assert_refused((managed->tensor.ndim = 9, managed->tensor.sizes = nine), DP_ERROR_SHAPE, "9");
    assert_refused(managed->tensor.sizes = NULL, DP_ERROR_SHAPE, "shape is NULL");
    assert_refused(managed->tensor.sizes = &negative, DP_ERROR_SHAPE, "-2");
    assert_refused(managed->tensor.strides = &huge, DP_ERROR_SHAPE, "more bytes");
    assert_refused(managed->tensor.data = NULL, DP_ERROR_ARGUMENT, "data is NULL");
    assert_refused(managed->tensor.byte_offset = 2, DP_ERROR_ARGUMENT, "not aligned");
    assert_refused(managed->tensor.byte_offset = UINT64_MAX - 3, DP_ERROR_ARGUMENT, "byte_offset");
}

TEST(an_import_is_not_resized) {
    dp_tensor *out = dp_from_dlpack(offer_pair());
    const dp_tensor *five = on_cpu("[1, 1, 1, 1, 1]");
    assert_fails(dp_add_out(out, five, five), DP_ERROR_SHAPE, "out");
    assert_same(out, on_cpu("[0, 1]"));
    assert_true(floats[2] == 2);
}

TEST(a_read_only_import_stays_so_in_views_and_exports) {
    dl_versioned *managed = offer_pair();
    managed->flags = DL_READ_ONLY;
    dp_tensor *imported = dp_from_dlpack(managed);
    assert_fails(dp_add_(imported, imported), DP_ERROR_ARGUMENT, "read-only");
    assert_fails(dp_zero_(dp_select(imported, 0, 1)), DP_ERROR_ARGUMENT, "read-only");
    assert_same(imported, on_cpu("[0, 1]"));
    assert_true(dp_is_read_only(dp_from_dlpack(dp_to_dlpack(dp_detach(imported), NULL))));
    assert_false(dp_is_read_only(dp_from_dlpack(dp_to_dlpack(dp_clone(imported), NULL))));
    assert_fails(dp_to_dlpack_legacy(imported, NULL), DP_ERROR_ARGUMENT, "read-only");
}

TEST(every_dtype_and_layout_makes_the_round_trip_in_place) {
    FOR_EACH(dtype, all_dtypes) {
        FOR_EACH(how, arrangements) {
            checking("%s, %s", dp_dtype_name(*dtype), arrangement_name(*how));
            const dp_tensor *x = arranged(counting(*dtype, DP_INTS(2, 3)), *how);
            const dp_tensor *imports[] = {dp_from_dlpack(dp_to_dlpack(x, NULL)),
                                          dp_from_dlpack_legacy(dp_to_dlpack_legacy(x, NULL))};
            FOR_EACH(back, imports) {
                assert_same(*back, x);
                assert_ptr_equal(dp_data(*back), dp_data(x));
            }
        }
    }
}

static void *delete_export(void *argument) {
    dl_versioned *managed = argument;
    managed->deleter(managed);
    return NULL;
}

TEST(an_export_outlives_its_scope_and_may_be_deleted_on_another_thread) {
    const int64_t before = bytes_in_use(device);
    const dp_scope scope = dp_scope_begin();
    dl_versioned *managed = dp_to_dlpack(dp_t(ones(100, 30)), DP_NO_STREAM);
    dp_scope_end(scope);
    assert_ok(managed);
    assert_true(bytes_in_use(device) >= before + 12000);
    assert_int_equal(managed->major, 1);
    assert_int_equal(managed->tensor.device_type, device.type == DP_CPU ? DL_CPU : DL_CUDA);
    assert_memory_equal(managed->tensor.sizes, ((int64_t[]){30, 100}), 2 * sizeof(int64_t));
    assert_memory_equal(managed->tensor.strides, ((int64_t[]){1, 30}), 2 * sizeof(int64_t));
    run_on_thread(delete_export, managed, 0);
    assert_int_equal(bytes_in_use(device), before);
}

TEST(an_empty_export_has_no_data_and_keeps_its_shape_when_the_tensor_grows) {
    dp_tensor *out = ones(0);
    dl_versioned *managed = dp_to_dlpack(out, NULL);
    assert_ok(managed);
    assert_null(managed->tensor.data);
    assert_ok(dp_neg_out(out, ones(3)));
    assert_shape(dp_from_dlpack(managed), 0);
}

TEST(what_cannot_be_shared_is_not_exported) {
    assert_fails(dp_to_dlpack(leaf("[1]"), NULL), DP_ERROR_AUTOGRAD, "dp_to_dlpack", "detach");
    assert_fails(dp_to_dlpack(dp_to(ones(1), (dp_options){.device = dp_meta()}), NULL),
                 DP_ERROR_DEVICE, "meta");
    assert_fails(dp_from_dlpack(dp_to_dlpack(dp_mm(ones(2, 3), ones(2, 3)), NULL)), DP_ERROR_SHAPE,
                 "aten::mm");
}

/* Whether the work that is pending on the current stream has run once a consumer's has. */
static bool is_ordered_by_export(dp_device where, bool names_its_stream) {
    dp_stream *producer = dp_current_stream(where), *consumer = dp_stream_create(where, 0);
    assert_ok(dp_set_current_stream(consumer));
    void *native = dp_dlpack_stream(where);
    assert_non_null(native);
    assert_ok(dp_set_current_stream(producer));

    const dp_tensor *bytes = new_bytes(where, 8);
    dp_event *written = dp_event_create(where, 0);
    enqueue_work(where);
    assert_ok(dp_event_record(written, producer));
    const int waits = host_backend.waits;
    assert_ok(dp_from_dlpack(dp_to_dlpack(bytes, names_its_stream ? native : DP_NO_STREAM)));
    assert_int_equal(host_backend.waits, waits);

    bool has_run;
    assert_ok(dp_stream_synchronize(consumer));
    assert_ok(dp_event_query(written, &has_run));
    dp_event_destroy(written);
    dp_stream_destroy(consumer);
    return has_run;
}

TEST(an_export_makes_the_consumers_stream_wait_and_not_the_host) {
    const dp_device where = use_host_backend();
    assert_true(is_ordered_by_export(where, true));
    assert_false(is_ordered_by_export(where, false));
}
