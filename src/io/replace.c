/* A temporary file is written in the target's folder, flushed, and renamed over the target. Where
 * the file system allows, it has no name until it is complete, so that even a killed process leaves
 * none. */
#include "io/replace.h"

#include "io/file.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

typedef struct replacement {
    char path[PATH_MAX]; /* of the target, which is no link */
    bool exists;
    struct stat old;
    int folder, temporary;   /* descriptors, or -1 */
    char temporary_name[48]; /* in the folder; empty while it has none */
} replacement;

static char *last_name(char *path) {
    char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Follows links as `open` would, also to a file that is yet to be made, which realpath cannot. */
static dp_status follow_links(replacement *job) {
    enum { MOST_LINKS = 40 };
    char target[PATH_MAX];
    for (int links = 0; links <= MOST_LINKS; links++) {
        const ssize_t length = readlink(job->path, target, sizeof target);
        if (length < 0 && (errno == EINVAL || (errno == ENOENT && !job->exists))) return DP_OK;
        if (length < 0) return dp_fail_to("follow its links");
        char *start = target[0] == '/' ? job->path : last_name(job->path);
        if (start - job->path + length >= PATH_MAX) break;
        memcpy(start, target, (size_t)length);
        start[length] = '\0';
    }
    return DP_FAIL(DP_ERROR_FILE, "its links lead too far to follow");
}

/* Before 2.33, glibc's faccessat ignores AT_EACCESS unless the program is set-user-ID. Its eaccess
 * heeds the effective user always, but then overlooks access lists. */
static bool may_write(const char *path) {
#if defined(__GLIBC__) && __GLIBC__ == 2 && __GLIBC_MINOR__ < 33
    return eaccess(path, W_OK) == 0;
#else
    return faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0;
#endif
}

static dp_status find_target(replacement *job, const char *path) {
    job->exists = stat(path, &job->old) == 0;
    if (!job->exists && (errno != ENOENT || !path[0])) return dp_fail_to("create it");
    if (job->exists) {
        DP_TRY(dp_check_regular_file(job->old.st_mode));
        /* Renaming needs no right to the file itself, but whoever protected it meant it to stay. */
        if (!may_write(path)) return dp_fail_to("write it");
    }
    snprintf(job->path, sizeof job->path, "%s", path); /* stat has refused one that is too long */
    DP_TRY(follow_links(job));

    char folder[PATH_MAX];
    const int length = (int)(last_name(job->path) - job->path);
    snprintf(folder, sizeof folder, "%.*s.", length, job->path);
    job->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return job->folder >= 0 ? DP_OK : dp_fail_to("open its folder");
}

/* A write beyond this limit raises SIGXFSZ, which would end the host. */
static dp_status check_size_limit(int64_t bytes) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || (rlim_t)bytes <= limit.rlim_cur) return DP_OK;
    return DP_FAIL(DP_ERROR_FILE,
                   "it would have %" PRId64 " bytes, but this process's limit on a file is %ju",
                   bytes, (uintmax_t)limit.rlim_cur);
}

/* A new file's permissions are the umask's to decide. Others stay private until they are set. */
static mode_t first_mode(const replacement *job) {
    return job->exists ? 0600 : 0666;
}

static dp_text path_of_descriptor(int descriptor) {
    dp_text path;
    snprintf(path.text, sizeof path.text, "/proc/thread-self/fd/%d", descriptor);
    return path;
}

static bool create_or_link_temporary(replacement *job) {
    if (job->temporary >= 0)
        return linkat(AT_FDCWD, path_of_descriptor(job->temporary).text, job->folder,
                      job->temporary_name, AT_SYMLINK_FOLLOW) == 0;
    job->temporary = openat(job->folder, job->temporary_name,
                            O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, first_mode(job));
    return job->temporary >= 0;
}

static dp_status name_temporary(replacement *job) {
    static unsigned counter;
    do {
        snprintf(job->temporary_name, sizeof job->temporary_name, ".dispatch-%d-%u.tmp",
                 (int)getpid(), __atomic_fetch_add(&counter, 1, __ATOMIC_RELAXED));
        if (create_or_link_temporary(job)) return DP_OK;
    } while (errno == EEXIST);
    job->temporary_name[0] = '\0';
    return dp_fail_to("create a file in its folder");
}

static dp_status open_temporary(replacement *job) {
    if (access(path_of_descriptor(job->folder).text, F_OK) == 0) /* linkat will need /proc */
        job->temporary =
            openat(job->folder, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, first_mode(job));
    return job->temporary >= 0 ? DP_OK : name_temporary(job);
}

static bool copy_access_list(const replacement *job) {
    static const char name[] = "system.posix_acl_access";
    char list[4096];
    const ssize_t bytes = getxattr(job->path, name, list, sizeof list);
    if (bytes >= 0) return fsetxattr(job->temporary, name, list, (size_t)bytes, 0) == 0;
    if (errno != ENODATA) return errno == ENOTSUP;
    return fremovexattr(job->temporary, name) == 0 || errno == ENODATA; /* the folder's default */
}

static dp_status copy_permissions(const replacement *job) {
    const bool has_group = fchown(job->temporary, job->old.st_uid, job->old.st_gid) == 0 ||
                           fchown(job->temporary, (uid_t)-1, job->old.st_gid) == 0;
    mode_t mode = job->old.st_mode & 0777;
    /* If the group's rights would fall to other people, they get no more than everyone has. */
    if (!has_group || !copy_access_list(job)) mode &= 0707 | (mode & 0007) << 3;
    /* A file system without permissions refuses, and the temporary file stays as it was made. */
    if (fchmod(job->temporary, mode) == 0 || errno == EPERM || errno == ENOTSUP) return DP_OK;
    return dp_fail_to("set its permissions");
}

static dp_status commit(replacement *job) {
    if (job->exists) DP_TRY(copy_permissions(job));
    if (fsync(job->temporary) != 0) return dp_fail_to("write it");
    if (!job->temporary_name[0]) DP_TRY(name_temporary(job));
    if (renameat(job->folder, job->temporary_name, job->folder, last_name(job->path)) != 0)
        return dp_fail_to("put the new file in its place");
    job->temporary_name[0] = '\0';
    if (fsync(job->folder) == 0 || errno == EINVAL) return DP_OK; /* EINVAL: none is needed here */
    return dp_fail_to("flush its folder, so the new file is there but may not survive a crash");
}

static void clean_up(const replacement *job) {
    if (job->temporary >= 0) close(job->temporary);
    if (job->temporary_name[0]) unlinkat(job->folder, job->temporary_name, 0);
    if (job->folder >= 0) close(job->folder);
}

dp_status dp_replace_file(const char *path, int64_t bytes, dp_file_writer *writer,
                          const void *context) {
    __attribute__((cleanup(clean_up))) replacement job = {.folder = -1, .temporary = -1};
    DP_TRY(find_target(&job, path));
    DP_TRY(check_size_limit(bytes));
    DP_TRY(open_temporary(&job));
    DP_TRY(writer(job.temporary, context));
    return commit(&job);
}
