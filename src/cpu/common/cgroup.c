/* /proc/self/cgroup gives the process's cgroup as a path in each hierarchy, and
 * /proc/self/mountinfo says which part of a hierarchy is mounted where. Version 1 has a hierarchy
 * for each list of controllers. Version 2 has a single hierarchy, whose list is empty. */
#include "cpu/common/cgroup.h"

#include <libdispatch/kernel/base.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct cgroup {
    bool is_version_2;
    const char *path;
} cgroup;

/* The first two numbers in a file. A number that is missing is 0. */
typedef struct numbers {
    int64_t first, second;
} numbers;

static numbers read_numbers(const char *folder, const char *name) {
    numbers found = {0, 0};
    char *path, line[64], *rest;
    if (asprintf(&path, "%s/%s", folder, name) < 0) return found;
    FILE *file = fopen(path, "re");
    free(path);
    if (!file) return found;
    if (fgets(line, sizeof line, file)) {
        found.first = strtoll(line, &rest, 10);
        found.second = strtoll(rest, NULL, 10);
    }
    fclose(file);
    return found;
}

/* For no quota, version 1 has -1 and version 2 has "max". */
static int64_t quota_in(const char *folder, bool is_version_2) {
    const numbers found = read_numbers(folder, is_version_2 ? "cpu.max" : "cpu.cfs_quota_us");
    if (found.first <= 0) return INT64_MAX;
    const int64_t period =
        is_version_2 ? found.second : read_numbers(folder, "cpu.cfs_period_us").first;
    return period > 0 ? (found.first - 1) / period + 1 : INT64_MAX;
}

/* The minimum quota of the folder at `path` below the mount point, and of each folder above it up
 * to the mount point. */
static int64_t min_quota_of_ancestors(const char *mount_point, const char *path,
                                      bool is_version_2) {
    char *folder;
    int64_t minimum = INT64_MAX;
    if (asprintf(&folder, "%s%s/", mount_point, path) < 0) return minimum;
    for (char *slash; (slash = strrchr(folder + strlen(mount_point), '/'));) {
        *slash = '\0';
        minimum = dp_min_i64(minimum, quota_in(folder, is_version_2));
    }
    free(folder);
    return minimum;
}

static bool names_cpu(char *list) {
    while (list)
        if (strcmp(strsep(&list, ",\n"), "cpu") == 0) return true;
    return false;
}

/* In mountinfo, a space or a backslash in a path is a backslash and three octal digits. */
static const char *unescaped(char *path) {
    char *to = path;
    for (const char *from = path; *from; to++) {
        const bool is_escape = *from == '\\' && strnlen(from, 4) == 4;
        if (is_escape) *to = (char)strtol((char[]){from[1], from[2], from[3], '\0'}, NULL, 8);
        else *to = *from;
        from += is_escape ? 4 : 1;
    }
    *to = '\0';
    return path;
}

static char *skip_fields(char *line, int count) {
    while (count--) strsep(&line, " ");
    return line;
}

/* A line has "id parent device root mount-point options... - type source controllers". */
static int64_t quota_under_mount(char *line, const void *context) {
    const cgroup own = *(const cgroup *)context;
    char *type = strstr(line, own.is_version_2 ? " - cgroup2 " : " - cgroup ");
    if (!type || (!own.is_version_2 && !names_cpu(skip_fields(type, 4)))) return INT64_MAX;
    line = skip_fields(line, 3);
    char *root = strsep(&line, " "), *mount_point = strsep(&line, " ");
    if (!mount_point) return INT64_MAX;
    const size_t length = strcmp(unescaped(root), "/") == 0 ? 0 : strlen(root);
    if (strncmp(own.path, root, length) != 0) return INT64_MAX;
    const char *below = own.path + length;
    /* A cgroup outside the process's namespace has a path that starts by going up. */
    if ((*below && *below != '/') || strncmp(below, "/..", 3) == 0) return INT64_MAX;
    return min_quota_of_ancestors(unescaped(mount_point), below, own.is_version_2);
}

/* The minimum that `quota_of` returns for any line of a file. */
static int64_t min_quota_of_lines(const char *path, int64_t (*quota_of)(char *, const void *),
                                  const void *context) {
    int64_t minimum = INT64_MAX;
    FILE *file = fopen(path, "re");
    if (!file) return minimum;
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, file) > 0;)
        minimum = dp_min_i64(minimum, quota_of(line, context));
    free(line);
    fclose(file);
    return minimum;
}

/* A line has "id:controllers:path". */
static int64_t quota_in_hierarchy(char *line, DP_UNUSED const void *context) {
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (!line) return INT64_MAX;
    const cgroup own = {!*controllers, strsep(&line, "\n")};
    if (!own.is_version_2 && !names_cpu(controllers)) return INT64_MAX;
    return min_quota_of_lines("/proc/self/mountinfo", quota_under_mount, &own);
}

int64_t dp_cpu_quota(void) {
    return min_quota_of_lines("/proc/self/cgroup", quota_in_hierarchy, NULL);
}
