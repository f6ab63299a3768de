/* Links, permissions and special files. */
#include "files.h"

#include <errno.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static struct stat status_of(const char *path) {
    struct stat status;
    assert_int_equal(lstat(path, &status), 0);
    return status;
}

/* Root may write anywhere, so it takes another user's place for the call. */
static dp_status save_without_privilege(const char *path) {
    const bool is_root = geteuid() == 0;
    if (is_root && (chmod(".", 0777) != 0 || seteuid(NOBODY) != 0))
        skip_because("root cannot become another user here");
    const dp_status status = save_x(path, ones(1));
    if (is_root) assert_int_equal(seteuid(0), 0);
    return status;
}

TEST(a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode) {
    empty_folder();
    const mode_t before = umask(027);
    assert_ok(save_x(PATH, ones(1)));
    assert_int_equal(status_of(PATH).st_mode & 0777, 0640);
    static const mode_t modes[] = {0600, 0666, 0754};
    FOR_EACH(mode, modes) {
        assert_int_equal(chmod(PATH, *mode), 0);
        assert_ok(save_x(PATH, ones(1)));
        assert_int_equal(status_of(PATH).st_mode & 0777, *mode);
    }
    umask(before);
}

TEST(the_owner_is_kept_and_a_group_that_is_lost_passes_on_no_rights) {
    empty_folder();
    assert_ok(save_x(PATH, ones(1)));
    if (geteuid() != 0 || chown(PATH, NOBODY, 1234) != 0) skip_because("it takes root");
    assert_int_equal(chmod(PATH, 0664), 0);
    assert_ok(save_x(PATH, ones(1)));
    assert_int_equal(status_of(PATH).st_uid, NOBODY);
    assert_int_equal(status_of(PATH).st_gid, 1234);
    assert_int_equal(status_of(PATH).st_mode & 0777, 0664);
    assert_ok(save_without_privilege(PATH));
    assert_int_equal(status_of(PATH).st_mode & 0777, 0644);
}

TEST(an_access_list_is_kept) {
    empty_folder();
    assert_ok(save_x(PATH, ones(1)));
    /* A version, and then tag, rights and id: the owner, one more user, no group, mask, no others.
     */
    const uint16_t any = 0xffff;
    const uint16_t list[] = {2,  0, 1,   6,   any, any, 2, 4,   (uint16_t)getuid(),
                             0,  4, 0,   any, any, 16,  4, any, any,
                             32, 0, any, any};
    if (setxattr(PATH, "system.posix_acl_access", list, sizeof list, 0) != 0)
        skip_because("this file system has no access lists");
    assert_ok(save_x(PATH, ones(1)));
    char kept[sizeof list];
    assert_int_equal(getxattr(PATH, "system.posix_acl_access", kept, sizeof kept), sizeof list);
    assert_memory_equal(kept, list, sizeof list);
}

TEST(a_protected_file_or_folder_is_refused) {
    empty_folder();
    assert_ok(save_x(PATH, T("[7]")));
    assert_int_equal(chmod(PATH, 0444) | mkdir("locked", 0555), 0);
    assert_fails(save_without_privilege(PATH), DP_ERROR_FILE, PATH, "Permission denied");
    assert_fails(save_without_privilege("locked/a"), DP_ERROR_FILE, "Permission denied");
    assert_tensor(load_x(PATH), "[7]");
    assert_string_equal(listing("."), "locked " PATH);
}

TEST(links_are_followed_and_stay) {
    empty_folder();
    char absolute[PATH_MAX];
    assert_int_equal(mkdir("a", 0777) | mkdir("b", 0777) | symlink("../b/real", "a/link"), 0);
    assert_non_null(getcwd(absolute, sizeof absolute - 8));
    memcpy(absolute + strlen(absolute), "/a/link", 8);
    assert_int_equal(symlink(absolute, PATH), 0);
    for (int size = 1; size <= 2; size++) { /* at first they lead to no file */
        assert_ok(save_x(PATH, iota(size)));
        assert_same(load_x("b/real"), iota(size));
        assert_true(S_ISLNK(status_of(PATH).st_mode) && S_ISLNK(status_of("a/link").st_mode));
    }
    assert_string_equal(listing("a"), "link");
    assert_string_equal(listing("b"), "real");
}

TEST(what_is_not_a_file_is_left_alone) {
    empty_folder();
    assert_int_equal(mkfifo("pipe", 0666) | symlink("pipe", "link") | symlink("loop", "loop"), 0);
    const char *const cases[][2] = {
        {".", "it is a folder"},      {"pipe", "it is a pipe"},      {"link", "it is a pipe"},
        {"loop", strerror(ELOOP)},    {"", "No such file"},          {"missing/a", "No such file"},
        {"missing/", "No such file"}, {"pipe/a", "Not a directory"},
    };
    FOR_EACH(each, cases) {
        checking("'%s'", (*each)[0]);
        assert_fails(save_x((*each)[0], ones(1)), DP_ERROR_FILE, (*each)[1]);
        assert_fails(dp_safetensors_load((*each)[0], 0), DP_ERROR_FILE, (*each)[1]);
    }
    assert_true(S_ISFIFO(status_of("pipe").st_mode));
    assert_string_equal(listing("."), "link loop pipe");
}

TEST(a_name_may_be_as_long_as_the_system_allows) {
    char name[NAME_MAX + 2] = "";
    memset(name, 'n', NAME_MAX);
    assert_ok(save_x(name, ones(1)));
    assert_tensor(load_x(name), "[1]");
    name[NAME_MAX] = 'n';
    assert_fails(save_x(name, ones(1)), DP_ERROR_FILE, "too long");
}

TEST(a_limit_on_file_size_is_an_error_and_not_a_signal) {
    empty_folder();
    assert_ok(save_x(PATH, T("[7]")));
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, limit.rlim_max}), 0);
    const dp_status status = save_x(PATH, ones(1000));
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
    assert_int_equal(status, DP_ERROR_FILE);
    assert_error(DP_ERROR_FILE, "limit on a file is 1000");
    assert_tensor(load_x(PATH), "[7]");
}
