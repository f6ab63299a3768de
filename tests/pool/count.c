/* How many threads there are by default, and where they may run. */
#include "safetensors/files.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void become_child(const char *scene, const char *const *settings) {
    unsetenv("DISPATCH_NUM_THREADS");
    unsetenv("OMP_NUM_THREADS");
    for (; settings && *settings; settings++) putenv((char *)*settings);
    char path[PATH_MAX + sizeof "_child"] = "";
    const ssize_t length = readlink("/proc/self/exe", path, PATH_MAX);
    if (length > 0) memcpy(path + length, "_child", sizeof "_child");
    const char *emulator = getenv("DISPATCH_TEST_EMULATOR");
    if (emulator) execlp(emulator, emulator, path, scene, (char *)NULL);
    else execl(path, path, scene, (char *)NULL);
    perror(path);
    _exit(EXIT_FAILURE);
}

/* What a scene of child.c prints. */
static long count_in(const char *scene, const char *const *settings) {
    int ends[2], status = -1;
    assert_int_equal(pipe(ends), 0);
    const pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        become_child(scene, settings);
    }
    close(ends[1]);
    char text[16] = "";
    assert_true(read(ends[0], text, sizeof text - 1) >= 0);
    close(ends[0]);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    return strtol(text, NULL, 10);
}

static cpu_set_t several_processors(void) {
    cpu_set_t set;
    assert_int_equal(sched_getaffinity(0, sizeof set, &set), 0);
    if (CPU_COUNT(&set) < 2) skip_because("it takes two processors");
    empty_folder();
    return set;
}

TEST(pinning_a_thread_limits_neither_the_process_nor_the_workers) {
    static const char *const scenes[] = {"pinned thread", "pinned main thread",
                                         "worker of a pinned thread"};
    const cpu_set_t all = several_processors();
    FOR_EACH(scene, scenes) {
        checking("%s", *scene);
        assert_int_equal(count_in(*scene, NULL), CPU_COUNT(&all));
    }
}

TEST(a_process_that_starts_pinned_stays_so) {
    const cpu_set_t all = several_processors();
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    const long threads = count_in("plain", NULL);
    const long for_worker = count_in("worker of a pinned thread", NULL);
    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
    assert_int_equal(threads, 1);
    assert_int_equal(for_worker, 1);
}

TEST(a_forked_child_that_pins_itself_has_one_processor) {
    several_processors();
    assert_int_equal(count_in("pinned child", NULL), 1);
}

/* Makes the folders on its path too. */
static void put(const char *path, const char *text) {
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0777);
    }
    write_text(path, text);
}

static int on_a_large_machine(void) {
    cpu_set_t set;
    assert_int_equal(sched_getaffinity(0, sizeof set, &set), 0);
    return (int)dp_max_i64(CPU_COUNT(&set), 64);
}

#define VERSION_2 "30 20 0:26 / two rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
#define VERSION_1(root)                                                                            \
    "31 20 0:27 " root " set rw - cgroup cgroup rw,cpuset\n"                                       \
    "32 20 0:28 " root " one rw shared:5 master:1 - cgroup cgroup rw,cpuacct,cpu\n"
#define QUOTA(folder, quota)                                                                       \
    {folder "/cpu.cfs_quota_us", quota "\n"}, {                                                    \
        folder "/cpu.cfs_period_us", "100000\n"                                                    \
    }

TEST(a_cpu_quota_limits_the_threads) {
    static const struct {
        const char *name, *cgroup, *mounts, *files[6][2];
        int threads; /* 0 for no limit */
    } cases[] = {
        {"a container", "0::/\n", VERSION_2, {{"two/cpu.max", "400000 100000\n"}}, 4},
        {"a fraction", "0::/\n", VERSION_2, {{"two/cpu.max", "125000 50000\n"}}, 3},
        {"under one", "0::/\n", VERSION_2, {{"two/cpu.max", "1000 100000\n"}}, 1},
        {"no quota", "0::/\n", VERSION_2, {{"two/cpu.max", "max 100000\n"}}, 0},
        {"a vast one", "0::/\n", VERSION_2, {{"two/cpu.max", "9223372036854775807 2\n"}}, 0},
        {"the least on the way up",
         "0::/a/b:c/d\n",
         VERSION_2,
         {{"two/a/cpu.max", "700000 100000\n"},
          {"two/a/b:c/cpu.max", "500000 100000\n"},
          {"two/a/b:c/d/cpu.max", "max 100000\n"},
          {"two/a/other/cpu.max", "100000 100000\n"},
          {"cpu.max", "100000 100000\n"}},
         5},
        {"outside the namespace", "0::/../a\n", VERSION_2, {{"two/cpu.max", "1 1\n"}}, 0},
        {"escapes",
         "0::/a\\x2db/c\n",
         "30 20 0:26 /a\\134x2db my\\040two rw - cgroup2 none rw\n",
         {{"my two/c/cpu.max", "600000 100000\n"}},
         6},
        {"version 1, beside version 2",
         "3:cpuset:/x\n2:cpuacct,cpu:/a/b\n0::/x\n",
         VERSION_2 VERSION_1("/"),
         {QUOTA("one/a", "300000"), QUOTA("one/a/b", "-1"), QUOTA("one/x", "100000")},
         3},
        {"version 1, in a container",
         "2:cpuacct,cpu:/docker/ab\n",
         VERSION_1("/docker/ab"),
         {QUOTA("one", "200000"), QUOTA("set", "100000")},
         2},
        {"another's mount", "2:cpu:/docker/abc\n", VERSION_1("/docker/ab"), {QUOTA("one", "1")}, 0},
        {"damage",
         "\n0\n0:\n0::/\n",
         "\n - cgroup2 \n - cgroup \n" VERSION_2,
         {{"two/cpu.max", "7"}},
         0},
    };
    FOR_EACH(each, cases) {
        checking("%s", each->name);
        empty_folder();
        put("cgroup", each->cgroup);
        put("mountinfo", each->mounts);
        FOR_EACH(file, each->files) if (**file) put((*file)[0], (*file)[1]);
        assert_int_equal(count_in("large", NULL),
                         each->threads ? each->threads : on_a_large_machine());
    }
}

TEST(our_variable_comes_before_openmps_and_that_before_a_quota) {
    static const struct {
        const char *settings[3];
        int threads;
    } cases[] = {
        {{"OMP_NUM_THREADS=1"}, 1},
        {{"OMP_NUM_THREADS=4,2"}, 4},
        {{"OMP_NUM_THREADS= 70 "}, 70},
        {{"OMP_NUM_THREADS="}, 3},
        {{"OMP_NUM_THREADS=0"}, 3},
        {{"DISPATCH_NUM_THREADS=5"}, 5},
        {{"DISPATCH_NUM_THREADS=5", "OMP_NUM_THREADS=1"}, 5},
        {{"DISPATCH_NUM_THREADS=", "OMP_NUM_THREADS=1"}, 1},
    };
    empty_folder();
    put("cgroup", "0::/\n");
    put("mountinfo", VERSION_2);
    put("two/cpu.max", "300000 100000\n");
    FOR_EACH(each, cases) {
        checking("%s", each->settings[0]);
        assert_int_equal(count_in("large", each->settings), each->threads);
    }
}
