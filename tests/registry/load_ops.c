/* dp_load_ops. What a file does cannot be undone, so each case has operators of its own. */
#include "support/tensors.h"

#include <libdispatch/internal/table.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PLUGIN "- plugin: boxed_kernels.so\n"

/* The file stands beside the plugins. */
static dp_status load(const char *text) {
    char path[] = PLUGINS "/XXXXXX.yaml";
    const int file = mkstemps(path, (int)strlen(".yaml"));
    assert_int_equal(write(file, text, strlen(text)), strlen(text));
    close(file);
    const dp_status status = dp_load_ops(path);
    unlink(path);
    return status;
}

static dp_tensor *call(const char *name, const dp_tensor *self) {
    dp_value result;
    return dp_call(dp_find(name), (dp_value[]){dp_tensor_value(self)}, 1, &result, 1) == DP_OK
               ? result.tensor
               : NULL;
}

/* First, while no key has been rerouted. It holds both readers to one fingerprint, too. */
TEST(the_file_of_the_built_in_operators_agrees_with_them_and_changes_nothing) {
    assert_ok(dp_load_ops(BUILT_IN_OPS));
    assert_tensor(dp_addmm(ones(1), ones(1, 2), ones(2, 1)), "[[3]]");
    const dp_kernel *direct = dp_find("aten::addmm")->table->direct[device.type];
    assert_true(direct && direct->serial == 0);
}

/* See Note [Released entries]. The file names each built-in kernel of that release, too. */
TEST(the_file_of_a_release_still_loads_and_changes_nothing) {
    assert_ok(dp_load_ops(RELEASED_OPS));
    const dp_op *op;
    for (int i = 0; (op = dp_op_at(i)); i++) {
        checking("%s", op->name);
        for (dp_key key = DP_KEY_CPU; key <= DP_KEY_AUTOCAST; key++) {
            const dp_kernel *kernel = dp_kernel_in_slot(op, key, NULL);
            assert_true(!kernel || kernel->serial == 0);
        }
    }
}

TEST(an_entry_from_a_release_is_told_from_an_edit) {
    assert_ok(load("- {func: tril, autogen: tril.out}\n"
                   "- {func: aten::any, meta: truth_meta, autogen: any.all_out, derivative: none,\n"
                   "   dispatch: {CPU: any_cpu, Meta: truth_meta}}\n"));
    assert_fails(load("- {func: tril, autogen: tril.other}\n"), DP_ERROR_FILE,
                 "not the one that aten::tril was compiled from");
    assert_fails(load("- {func: _unreduce, dispatch: {CPU: clone_tensor}}\n"), DP_ERROR_FILE,
                 "_unreduce");
}

TEST(an_alias_has_to_be_compiled) {
    assert_fails(load("- {func: named::f() -> (), aliases: g, dispatch: {}}\n"), DP_ERROR_FILE,
                 "'aliases' has to be compiled");
    assert_fails(load("- {func: alias, derivative: {self: grad}, aliases: other}\n"), DP_ERROR_FILE,
                 "not the one that aten::alias was compiled from");
}

#define NONZERO(kernel)                                                                            \
    "- {func: nonzero, impl: [nonzero_impl(nonzero)], autogen: nonzero.out, derivative: none,\n"   \
    "   aliases: {nonzero: argwhere}}\n"                                                           \
    "- stub: nonzero(struct dp_nonzero_job)\n"                                                     \
    "  dispatch: {CUDA: nonzero_cuda, CPU: " kernel "}\n"

TEST(an_edited_stub_needs_a_rebuild) {
    assert_ok(load(NONZERO("nonzero_cpu")));
    assert_fails(load(NONZERO("other_cpu")), DP_ERROR_FILE, "not the one that aten::nonzero was");
}

TEST(a_file_defines_operators_with_a_plugins_kernels) {
    assert_ok(load("- namespace: defined\n" PLUGIN "- func: doubled(Tensor self) -> Tensor\n"
                   "  doc: Twice as much.\n"
                   "  dispatch:\n"
                   "    CPU, CUDA: twice\n"
                   "- func: twice(Tensor self) -> Tensor\n"
                   "- func: other::constant(Tensor self) -> Tensor\n"
                   "  derivative: none\n"
                   "  dispatch: {CompositeExplicitAutograd: twice}\n"
                   "- func: later(Tensor self) -> Tensor\n"
                   "  dispatch: {}\n"));
    dp_tensor *x = leaf("[3]");
    assert_string_equal(dp_op_doc(dp_find("defined::doubled")), "Twice as much.");
    assert_tensor(call("defined::doubled", x), "[6]");
    assert_fails(dp_backward(call("defined::doubled", x)), DP_ERROR_AUTOGRAD, "no derivative");
    assert_ok(dp_backward(call("defined::twice", x)));
    assert_tensor(dp_grad(x), "[2]");
    assert_tensor(call("other::constant", x), "[6]");
    assert_false(dp_requires_grad(call("other::constant", x)));
    assert_fails(call("defined::later", x), DP_ERROR_UNSUPPORTED, "no kernel", "none at all");
}

TEST(a_key_is_rerouted_once_however_often_the_file_is_loaded_and_can_be_sent_back) {
    dp_tensor *x = T("[4]");
    assert_tensor(dp_neg(x), "[-4]");
    for (int loads = 0; loads < 2; loads++) {
        assert_ok(load(
            PLUGIN "- func: neg(Tensor self) -> Tensor\n  dispatch:\n    CPU, CUDA: plus_one\n"));
        assert_tensor(dp_neg(x), "[-3]");
    }
    assert_tensor(dp_neg_(T("[4]")), "[-4]"); /* a variant is an operator of its own */
    assert_ok(load("- func: aten::neg\n  dispatch: {CPU: neg_cpu, CUDA: neg_cuda}\n"));
    assert_tensor(dp_neg(x), "[-4]");
}

TEST(a_key_takes_the_kernel_of_another_operator_with_its_signature) {
    assert_ok(load("- func: log1p\n  dispatch: {CPU: sqrt_cpu, CUDA: sqrt_cuda}\n"
                   "- func: borrowed::root(Tensor x) -> Tensor\n  dispatch: {CPU: sqrt_cpu, CUDA: "
                   "sqrt_cuda}\n"));
    assert_tensor(dp_log1p(T("[9]")), "[3]");
    assert_tensor(call("borrowed::root", T("[16]")), "[4]");
}

TEST(a_mode_is_a_key_by_its_claimed_name) {
    dp_key mode;
    assert_ok(dp_claim_mode("Generous", &mode));
    assert_ok(load(PLUGIN "- func: exp\n  dispatch: {Generous: plus_one}\n"));
    dp_tensor *x = T("[0]");
    assert_tensor(dp_exp(x), "[1]");
    DP_INCLUDE_KEYS(DP_KEY_BIT(mode));
    assert_tensor(dp_exp(x), "[2]");
}

TEST(a_name_without_a_namespace_prefers_an_extensions_operator) {
    assert_ok(dp_define("first::tanh(Tensor self) -> Tensor"));
    assert_ok(load(PLUGIN "- func: tanh\n  dispatch: {CompositeExplicitAutograd: twice}\n"));
    assert_tensor(call("first::tanh", T("[1]")), "[2]");
    assert_ok(dp_define("second::tanh(Tensor self) -> Tensor"));
    assert_fails(load("- func: tanh\n"), DP_ERROR_FILE, "first::tanh or second::tanh");
}

TEST(a_route_that_leads_back_to_itself_is_an_error) {
    assert_ok(load("- func: view\n  dispatch: {Meta: reshape}\n"));
    dp_tensor *x = dp_zeros_ex(DP_INTS(2), (dp_options){.device = dp_meta()});
    assert_fails(dp_view(x, DP_INTS(2)), DP_ERROR_BACKEND, "aten::view", "does reshape lead back");
}

TEST(files_are_read_as_people_save_them) {
    static const char *const files[] = {
        "\xef\xbb\xbf- func: saved::a(Tensor self) -> Tensor\r\n  dispatch:\r\n    CPU, CUDA: "
        "twice\r\n",
        "# größe\n---\n[{func: 'saved::b(Tensor self) -> Tensor', dispatch: {\"CPU,CUDA\": "
        "twice}}]\n...\n",
        "---\n---\n-   func: >\n        saved::c( Tensor self )\n        ->Tensor\n\n    dispatch "
        ":  { CUDA : &k twice, CPU: *k }  # both",
        "- &base {func: 'saved::base(Tensor x) -> Tensor', dispatch: {CPU: twice, CUDA: twice}}\n"
        "- <<: [*base]\n  func: saved::d(Tensor self) -> Tensor\n",
    };
    assert_ok(load(PLUGIN));
    for (int i = 0; i < DP_COUNT(files); i++) {
        checking("%s", files[i]);
        assert_ok(load(files[i]));
        char name[16];
        snprintf(name, sizeof name, "saved::%c", 'a' + i);
        assert_tensor(call(name, T("[1]")), "[2]");
    }
    assert_ok(load(""));
    assert_ok(load("# nothing yet\n"));
}

TEST(a_fault_is_placed_and_named) {
    static const struct {
        const char *text, *words;
    } cases[] = {
        {"func: relu\n", ":1:1: the file must be a list"},
        {"- relu\n", ":1:3: expected an entry"},
        {"- doc: x\n", ":1:3: the entry has no 'func'"},
        {"- func: [relu]\n", ":1:9: expected text"},
        {"- func: relu\n  dispach: {}\n",
         ":2:3: unknown field 'dispach'; did you mean 'dispatch'?"},
        {"- func: relu\n  func: neg\n", ":2:3: 'func' is given twice"},
        {"- func: relu\n  plugin: x.so\n", ":2:3: 'plugin' stands alone"},
        {"- func: relu\n  dispatch: twice\n", ":2:13: expected lines such as"},
        {"- func: relu\n  dispatch:\n\tCPU: twice\n", ":3:1: YAML cannot be indented with tabs"},
        {"- func: relu\n  dispatch: {CPU: 'a b'}\n", ":2:20: expected a C identifier"},
        {"- func: relu\n  dispatch:\n    CPU, Cuda: twice\n",
         ":3:10: unknown dispatch key 'Cuda'; did you mean 'CUDA'?"},
        {"- func: relu\n  dispatch:\n    CPU, CUDA: twice\n    CUDA: twice\n",
         ":4:5: CUDA has a kernel already"},
        {"- func: relu\n  dispatch: {CPU: rleu_cpu}\n",
         ":2:19: no operator has a kernel named 'rleu_cpu', and no plugin exports one; did you "
         "mean 'relu_cpu'?"},
        {"- func: relu\n  dispatch: {CPU: relu_cuda}\n", ":2:19: relu_cuda cannot serve CPU"},
        {"- func: relu\n  dispatch: {CPU: mm_cpu}\n",
         "it is the CPU kernel of aten::mm(Tensor self, Tensor mat2)"},
        {"- func: relu\n  dispatch: {Autograd: neg_autograd}\n", "neg_autograd cannot serve"},
        {"- func: relu\n  varaints: method\n", "did you mean 'variants'?"},
        {"- func: relu\n  structured_delegate: relu.out\n",
         ":2:3: 'structured_delegate' stands for"},
        {"- func: my::f() -> ()\n  dispatch: {MPS: k}\n", "libdispatch has none of these keys"},
        {"- func: relu\n  device_check: Maybe\n", ":2:17: expected ExactSame or NoCheck"},
        {"- func: relu\n  device_check: NoCheck\n", "defined already, with a device check"},
        {"- func: relu\n- func: aten::relu\n", ":2:9: aten::relu has an entry already, on line 1"},
        {"- func: aten::rleu\n",
         ":1:9: no operator is named 'aten::rleu'; did you mean 'aten::relu'?"},
        {"- func: add\n", "there is aten::add.Scalar"},
        {"- func: relu(Tensor x) -> Tensor\n",
         ":1:9: aten::relu is defined already, as aten::relu(Tensor self)"},
        {"- func: relu\n  pointwise: self\n",
         ":2:3: this entry is not the one that aten::relu was compiled from"},
        {"- func: 'my::f(Tensr x) -> ()'\n", ":1:16: unknown type 'Tensr'"},
        {"- func: f() -> ()\n", ":1:9: a new operator needs a namespace"},
        {"- func: aten::f() -> ()\n", ":1:9: aten::f cannot be defined"},
        {"- func: my::f(Tensor x) -> Tensor\n  pointwise: x\n",
         ":2:3: 'pointwise' has to be compiled"},
        {"- namespace: a\n- namespace: b\n", ":2:14: the namespace is given twice"},
        {PLUGIN "- func: my::twise(Tensor x) -> Tensor\n",
         ":2:9: no plugin exports a kernel named 'twise'"},
        {"- plugin:\n", "expected the plugin's path"},
        {"- func: *nowhere\n", ":1:9: no anchor &nowhere"},
        {"- &loop [*loop]\n", "no anchor &loop has ended"},
        {"- <<: text\n", ":1:7: '<<' can merge only mappings"},
        {"- {[a]: b}\n", ":1:4: a key must be plain text"},
        {"- func: \"re\\0lu\"\n", "null character"},
        {"- func: relu\n  doc: caf\xe9\n", ":2:"},
        {"- func: 'relu\n", "while scanning a quoted scalar"},
    };
    assert_ok(load(PLUGIN));
    FOR_EACH(each, cases) {
        checking("%s", each->text);
        assert_fails(load(each->text), DP_ERROR_FILE, ".yaml:", each->words);
    }
    assert_fails(load("- plugin: absent.so\n"), DP_ERROR_FILE,
                 ".yaml:1:11: ", PLUGINS "/absent.so: ", "No such file");
    assert_tensor(dp_relu(T("[-1, 2]")), "[0, 2]");
    assert_fails(dp_load_ops(PLUGINS "/absent.yaml"), DP_ERROR_FILE, "absent.yaml: No such file");
    assert_fails(dp_load_ops(PLUGINS), DP_ERROR_FILE, "Is a directory");
    assert_fails(dp_load_ops(NULL), DP_ERROR_ARGUMENT, "NULL");
}

static dp_status load_repeated(const char *start, const char *format, int count) {
    static char text[9 << 20];
    char *end = stpcpy(text, start);
    for (int i = 1; i <= count; i++) end += sprintf(end, format, i, i - 1, i - 1);
    return load(text);
}

TEST(files_past_the_limits_are_refused) {
    assert_fails(load_repeated("", "[", 100000), DP_ERROR_FILE, "nested more than 16 deep");
    assert_fails(load_repeated("- &a0 x\n", "- &a%d [*a%d, *a%d]\n", 60), DP_ERROR_FILE,
                 "over 32 MiB");
    assert_fails(load_repeated("-\n", "  k%d: v\n", 65), DP_ERROR_FILE, "at most 64 keys");
    assert_fails(load_repeated("", "- func: f%d\n", 4097), DP_ERROR_FILE, "at most 4096 entries");
    assert_fails(load_repeated("", "# comment\n", 900000), DP_ERROR_FILE, "over 8 MiB");
}

#define GOOD_PART                                                                                  \
    PLUGIN "- plugin: moody.so\n"                                                                  \
           "- func: whole::f(Tensor self) -> Tensor\n  dispatch: {CompositeExplicitAutograd: "     \
           "twice}\n"                                                                              \
           "- func: reciprocal\n  dispatch: {CPU: twice}\n"

/* Last, since the plugin takes aten::sqrt over. */
TEST(a_file_applies_wholly_or_not_at_all) {
    dp_tensor *x = on_cpu("[4]");
    assert_fails(load(GOOD_PART "- func: relu\n  dispatch: {CPU: nothing}\n"), DP_ERROR_FILE,
                 ":8:19:");
    assert_null(dp_find("whole::f"));
    assert_null(dp_find("moody::op"));
    assert_same(dp_reciprocal(x), on_cpu("[0.25]"));
    assert_same(dp_sqrt(x), on_cpu("[2]"));

    assert_ok(load(GOOD_PART));
    assert_ok(dp_find("moody::op"));
    assert_same(call("whole::f", x), on_cpu("[8]"));
    assert_same(dp_reciprocal(x), on_cpu("[8]"));
    assert_same(dp_sqrt(x), x);
}
