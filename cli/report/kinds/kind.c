#include "report/kinds/kind.h"

const story_kind *const story_kinds[] = {&samples_kind, &sparsity_kind, &mix_kind, NULL};

chart chart_by_step(const story *self, const char *title, const char *note, axis y) {
    return (chart){
        .title = title,
        .note = note,
        .x = {self->kind->step, .unit = UNIT_COUNT},
        .y = y,
        .marked = self,
    };
}

phrase tell_steps(const story *self) {
    return phrase_of("%s%s", phrase_number(self->now.step, UNIT_COUNT).text,
                     self->done ? "" : " so far");
}
