#include "progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"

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

void progress_begin(const char *policy, uint64_t seed) {
    const char *slash = strrchr(policy, '/');
    snprintf(current.title, sizeof current.title, "%.20s, seed %" PRIu64,
             slash ? slash + 1 : policy, seed);
    current.start = clock_seconds();
}

void progress_show_epoch(const bh_plan *plan, double progress) {
    static const char bar[] = "################";
    const int width = sizeof bar - 1;
    progress_clear();
    fprintf(stderr, "%s [%-*.*s] %3.0f%%  epoch %2" PRId64 ": %5" PRId64 " samples%s",
            current.title, width, (int)(progress * width), bar, 100 * progress, plan->epoch,
            plan->kept, on_terminal() ? "" : "\n");
}

void progress_show_early_end(const bh_plan *plan) {
    progress_clear();
    fprintf(stderr, "%s: the policy was edited, so epoch %" PRId64 " ends early\n", current.title,
            plan->epoch);
}

void progress_end(double accuracy) {
    progress_clear();
    fprintf(stderr, "%s: %.2f%% test accuracy after %.1f s\n", current.title, 100 * accuracy,
            clock_seconds() - current.start);
}

void progress_warn(void *user, const char *message) {
    (void)user;
    progress_clear();
    fprintf(stderr, "fashion_mnist: warning: %s\n", message);
}
