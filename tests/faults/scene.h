/* The calls that faults are swept through, each with the run that it is made on. */
#ifndef BH_TESTS_SCENE_H
#define BH_TESTS_SCENE_H

#include "support/elaborate.h"

typedef struct scene {
    const char *name;
    void (*prepare)(rig *run);  /* or NULL */
    bh_status (*act)(rig *run); /* the call, which leaves the test's own memory and files alone */
} scene;

extern const scene scenes[];
extern const size_t scene_count;

/* The elaborate run after one epoch, made ready for the scene. It works in the current folder: it
 * watches my.lua, logs to the file "events", and was saved to "run" in the middle of that epoch. */
rig *scene_set(const scene *chosen) __attribute__((returns_nonnull));

/* The failure of the scene's latest act. */
const bh_error *scene_error(const rig *run);

#endif
