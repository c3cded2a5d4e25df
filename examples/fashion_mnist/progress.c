#include "progress.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "billhook/meter.h"
#include "clock.h"
#include "peers.h"

static struct {
    char title[48];
    double start;
    double last_step;
    bh_meters *meters;
    bh_meter *loss; /* of the current epoch */
    bh_meter *step_time;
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

static void close_meters(void) {
    bh_meters_close(current.meters);
    bh_meter_close(current.step_time);
    current.meters = NULL;
    current.loss = current.step_time = NULL;
}

void progress_begin(const char *policy, uint64_t seed) {
    close_meters();
    if (bh_meters_open(peers_transport(), 0, &current.meters, NULL) != BH_OK ||
        bh_meters_get(current.meters, "loss", &current.loss) != BH_OK ||
        bh_meter_open(BH_DEFAULT_WINDOW, &current.step_time, NULL) != BH_OK) {
        fputs("fashion_mnist: out of memory\n", stderr);
        peers_leave(false);
        exit(EXIT_FAILURE);
    }
    const char *slash = strrchr(policy, '/');
    snprintf(current.title, sizeof current.title, "%.20s, seed %" PRIu64,
             slash ? slash + 1 : policy, seed);
    current.start = current.last_step = clock_seconds();
}

void progress_note_step(const float *losses, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += losses[i];
    bh_meter_update(current.loss, sum / (double)count, (double)count);
    const double now = clock_seconds();
    bh_meter_update(current.step_time, now - current.last_step, 1);
    current.last_step = now;
}

/* A line that wraps cannot be redrawn. */
static int room_on_terminal(void) {
    struct winsize window = {0};
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col - 1 : 79;
}

void progress_show_epoch(const bh_plan *plan, double progress) {
    if (bh_meters_sync(current.meters) != BH_OK)
        progress_warn(NULL, bh_meters_error(current.meters)->message);
    char meters[128];
    const size_t used =
        (size_t)snprintf(meters, sizeof meters, "epoch %2" PRId64 ": %5" PRId64 " samples  ",
                         plan->epoch, plan->kept);
    bh_meters_text(current.meters, "  ", meters + used, sizeof meters - used);
    bh_meter_restore(current.loss, &(bh_reading)BH_READING_INIT, NULL);

    /* A pruned run's steps are not known in advance, so the ETA follows the pruner's progress. */
    bh_progress at = BH_PROGRESS_INIT;
    at.header = current.title;
    at.delimiter = "  ";
    at.share = progress;
    at.meters = meters;
    at.step_time = current.step_time;
    char line[256];
    bh_progress_line(&at, line, sizeof line);
    if (on_terminal())
        show("%.*s", room_on_terminal(), line);
    else
        show("%s\n", line);
}

void progress_show_early_end(const bh_plan *plan) {
    show("%s: the policy was edited, so epoch %" PRId64 " ends early\n", current.title,
         plan->epoch);
}

void progress_end(double accuracy, const char *measure) {
    show("%s: %.2f%% %s after %.1f s\n", current.title, 100 * accuracy, measure,
         clock_seconds() - current.start);
    close_meters();
}

void progress_warn(void *user, const char *message) {
    (void)user;
    show("fashion_mnist: warning: %s\n", message);
}
