/* What count.c runs as `child <scene>`. It prints a number of processors.
 *
 * The linker sends two of the library's calls here. Its /proc/self is the current folder, and in
 * the scene "large" it has a machine of 64 processors. */
#include <libdispatch/kernel.h>
#include <libdispatch/libdispatch.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_large;

FILE *real_fopen(const char *path, const char *mode) __asm__("__real_fopen");
FILE *wrap_fopen(const char *path, const char *mode) __asm__("__wrap_fopen");
int real_getaffinity(pid_t id, size_t bytes, cpu_set_t *set) __asm__("__real_sched_getaffinity");
int wrap_getaffinity(pid_t id, size_t bytes, cpu_set_t *set) __asm__("__wrap_sched_getaffinity");

FILE *wrap_fopen(const char *path, const char *mode) {
    static const char self[] = "/proc/self/";
    return real_fopen(path + (strncmp(path, self, strlen(self)) == 0 ? strlen(self) : 0), mode);
}

int wrap_getaffinity(pid_t id, size_t bytes, cpu_set_t *set) {
    const int result = real_getaffinity(id, bytes, set);
    for (int cpu = 0; is_large && CPU_COUNT_S(bytes, set) < 64; cpu++) CPU_SET_S(cpu, bytes, set);
    return result;
}

static int own_processors(void) {
    cpu_set_t set;
    return real_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : -1;
}

static void pin_this_thread(void) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(sched_getcpu(), &set);
    if (sched_setaffinity(0, sizeof set, &set) != 0) _exit(1);
}

static void *pin_and_ask(void *count) {
    pin_this_thread();
    *(int *)count = dp_num_threads();
    return NULL;
}

typedef struct question {
    pthread_t caller;
    pthread_barrier_t both;
    int count;
} question;

static void ask_worker(DP_UNUSED int64_t begin, DP_UNUSED int64_t end, void *context) {
    question *asked = context;
    pthread_barrier_wait(&asked->both);
    if (!pthread_equal(pthread_self(), asked->caller)) asked->count = own_processors();
}

static int play(const char *scene) {
    is_large = strcmp(scene, "large") == 0;
    int count = -1;
    if (strcmp(scene, "pinned thread") == 0) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, pin_and_ask, &count) == 0) pthread_join(thread, NULL);
    } else if (strcmp(scene, "pinned main thread") == 0) {
        pin_and_ask(&count);
    } else if (strcmp(scene, "worker of a pinned thread") == 0) {
        question asked = {.caller = pthread_self(), .count = -1};
        pthread_barrier_init(&asked.both, NULL, 2);
        pin_this_thread();
        if (dp_set_num_threads(2) == DP_OK) dp_parallel_for(2, 1, ask_worker, &asked);
        count = asked.count;
    } else if (strcmp(scene, "pinned child") == 0) {
        (void)dp_num_threads();
        if (fork() == 0) {
            pin_and_ask(&count);
            _exit(count);
        }
        count = wait(&count) > 0 ? WEXITSTATUS(count) : -1;
    } else {
        count = dp_num_threads();
    }
    return count;
}

int main(int argc, char **argv) {
    alarm(60); /* so that a hang ends as a failure */
    return argc == 2 && printf("%d", play(argv[1])) > 0 ? 0 : 1;
}
