/* Values that the host measures, such as accuracy, logged beside where the run stands. */
#include <string.h>

#include "base/error.h"
#include "prune/journal.h"

enum {
    MAX_NAME_BYTES = 255
};

bh_status bh_pruner_log(bh_pruner *pruner, const char *name, double value) {
    if (!name || !*name || strnlen(name, MAX_NAME_BYTES + 1) > MAX_NAME_BYTES)
        return BH_FAIL(&pruner->error, BH_ERROR_ARGUMENT,
                       "a logged value needs a name of 1 to %d bytes", MAX_NAME_BYTES);
    if (!bh_events_wanted(&pruner->events))
        return BH_OK;
    bh_event event = bh_event_begin(&pruner->events, "log");
    bh_event_string(&event, "name", name);
    bh_event_number(&event, "value", value);
    bh_event_position(&event, &pruner->course.schedule);
    bh_event_end(&event);
    return BH_OK;
}
