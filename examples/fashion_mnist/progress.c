#include "progress.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "peers.h"

static struct {
    char title[48]; /* short, since a bar that wraps cannot be redrawn */
    double start;
} current;

static bool on_terminal(void) {
    const char *kind = getenv("TERM");
    return isatty(STDERR_FILENO) && !(kind && strcmp(kind, "dumb") == 0);
}

void progress_clear(void) {
    if (on_terminal())
        fputs("\r\033[K", stderr);
}

/* All processes have the same to say, so only the first does. */
__attribute__((format(printf, 1, 2))) static void show(const char *format, ...) {
    if (peers_rank() != 0)
        return;
    progress_clear();
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
}

void progress_begin(const char *policy, uint64_t seed) {
    const char *slash = strrchr(policy, '/');
    snprintf(current.title, sizeof current.title, "%.20s, seed %" PRIu64,
             slash ? slash + 1 : policy, seed);
    current.start = clock_seconds();
}

void progress_show_epoch(const bh_plan *plan, double progress) {
    static const char bar[] = "################";
    const int width = sizeof bar - 1;
    show("%s [%-*.*s] %3.0f%%  epoch %2" PRId64 ": %5" PRId64 " samples%s", current.title, width,
         (int)(progress * width), bar, 100 * progress, plan->epoch, plan->kept,
         on_terminal() ? "" : "\n");
}

void progress_show_early_end(const bh_plan *plan) {
    show("%s: the policy was edited, so epoch %" PRId64 " ends early\n", current.title,
         plan->epoch);
}

void progress_end(double accuracy, const char *measure) {
    show("%s: %.2f%% %s after %.1f s\n", current.title, 100 * accuracy, measure,
         clock_seconds() - current.start);
}

void progress_warn(void *user, const char *message) {
    (void)user;
    show("fashion_mnist: warning: %s\n", message);
}
