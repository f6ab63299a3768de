/* The library can be opened with dlopen, and a thread that is older than that gets its own state.
 * This has no harness, since the harness links the library. */
#include <dlfcn.h>
#include <err.h>
#include <libdispatch/libdispatch.h>
#include <pthread.h>
#include <string.h>

static __typeof__(dp_set_grad_enabled) *set_grad_enabled;
static pthread_barrier_t is_open;

static void *call_when_open(void *was_enabled) {
    pthread_barrier_wait(&is_open);
    *(bool *)was_enabled = set_grad_enabled(true);
    return NULL;
}

int main(void) {
    if (dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD)) errx(1, "the library is loaded already");
    pthread_t older;
    bool was_enabled = false;
    pthread_barrier_init(&is_open, NULL, 2);
    if (pthread_create(&older, NULL, call_when_open, &was_enabled)) errx(1, "there is no thread");

    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    void *symbol = library ? dlsym(library, "dp_set_grad_enabled") : NULL;
    if (!symbol) errx(1, "%s", dlerror());
    memcpy(&set_grad_enabled, &symbol, sizeof symbol);

    if (!set_grad_enabled(false)) errx(1, "gradients were off from the start");
    pthread_barrier_wait(&is_open);
    pthread_join(older, NULL);
    if (!was_enabled || set_grad_enabled(true)) errx(1, "the two threads share their state");
}
