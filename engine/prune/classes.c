#include "prune/classes.h"

#include "column/formula.h"
#include "column/group.h"
#include "column/summary.h"

enum {
    MAX_LOGGED_CLASSES = 1000
};

/* Labels such as -1 and 1 become group numbers by counting from the lowest. */
static bh_column *from_zero(bh_column *labels, double *lowest) {
    if (bh_as_stored(labels)->storage < BH_STORAGE_F32)
        return bh_column_retain(labels);
    *lowest = bh_column_summarize(labels).min;
    bh_column *offset = bh_column_constant(labels->domain, *lowest);
    bh_column *shifted = offset ? bh_column_binary(BH_SUBTRACT, labels, offset) : NULL;
    bh_column *numbers = shifted ? bh_column_store(shifted) : NULL;
    bh_column_release(shifted);
    bh_column_release(offset);
    return numbers;
}

void bh_classes_count(bh_classes *classes, const bh_attached *attached, const bh_mask *members) {
    const size_t index = bh_attached_find(attached, "label");
    if (index == attached->count)
        return;
    bh_column *numbers = from_zero(&attached->columns[index].values->column, &classes->lowest);
    bh_mask *everyone = numbers ? bh_mask_all(members->domain) : NULL;
    bh_groups groups;
    if (everyone && bh_groups_view((bh_stored *)numbers, &groups)) {
        classes->sizes = bh_mask_count_by_group(everyone, groups);
        classes->kept = bh_mask_count_by_group(members, groups);
        classes->count = classes->sizes && classes->kept ? groups.count : 0;
    }
    bh_mask_release(everyone);
    bh_column_release(numbers);

    for (size_t i = 0; i < classes->count; i++)
        if (classes->sizes[i] > 0 && classes->kept[i] == 0 && classes->dropped++ == 0)
            classes->first_dropped = classes->lowest + (double)i;
}

void bh_classes_clear(bh_classes *classes) {
    bh_free(classes->sizes);
    bh_free(classes->kept);
    *classes = (bh_classes){0};
}

void bh_event_classes(bh_event *event, const bh_classes *classes) {
    size_t in_use = 0;
    for (size_t i = 0; i < classes->count; i++)
        in_use += classes->sizes[i] > 0;
    if (in_use == 0 || in_use > MAX_LOGGED_CLASSES)
        return;
    bh_event_open(event, "classes", '[');
    for (size_t i = 0; i < classes->count; i++) {
        if (classes->sizes[i] == 0)
            continue;
        bh_event_open(event, NULL, '[');
        bh_event_number(event, NULL, classes->lowest + (double)i);
        bh_event_count(event, NULL, classes->kept[i]);
        bh_event_count(event, NULL, classes->sizes[i]);
        bh_event_close(event, ']');
    }
    bh_event_close(event, ']');
}
