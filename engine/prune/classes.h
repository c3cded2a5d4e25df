/* How a plan treats the classes of an attached column named "label". */
#ifndef BH_PRUNE_CLASSES_H
#define BH_PRUNE_CLASSES_H

#include "column/mask.h"
#include "prune/attached.h"
#include "store/events.h"

typedef struct bh_classes {
    size_t count; /* labels from the lowest to the highest, in use or not; 0 if nothing is known */
    double lowest;
    uint32_t *sizes;
    uint32_t *kept;
    size_t dropped; /* classes with samples, but none in the plan */
    double first_dropped;
} bh_classes;

/* Leaves `classes` zeroed if there are no labels, they are no whole numbers, or memory runs out. */
void bh_classes_count(bh_classes *classes, const bh_attached *attached, const bh_mask *members);
void bh_classes_clear(bh_classes *classes);

/* Adds [label, kept, size] for each class, unless there are too many for a line of a log. */
void bh_event_classes(bh_event *event, const bh_classes *classes);

#endif
