#include "check/operators.h"

#include <stdlib.h>
#include <string.h>

#include "check/extremes.h"
#include "check/hosts/host.h"
#include "check/probes.h"

enum {
    MET_MASK = 1,
    MET_COLUMN = 2,
    MET_FAIR = 4
};

#define MASKS_FIRST "compare first, which gives masks: "

/* For a mask, and for a column. */
static const char *const warnings[][2] = {
    [PROBE_AND] = {"'a and b' is just b when a is a mask: write a:both(b), or a:where(x, y) to "
                   "choose a value for each sample",
                   "'a and b' is just b when a is a column: " MASKS_FIRST "a:ne(0):both(b)"},
    [PROBE_JOINED] = {"'a and b' is just b when a is a mask: write a:both(b), or 'a ~= nil' to "
                      "ask whether it is there",
                      "'a and b' is just b when a is a column: write a:ne(0):both(b), or "
                      "'a ~= nil' to ask whether it is there"},
    [PROBE_OR] = {"'a or b' is just a when a is a mask: write a:either(b)",
                  "'a or b' is just a when a is a column: write a:fill(b) for its missing values, "
                  "or " MASKS_FIRST "a:ne(0):either(b)"},
    [PROBE_NOT] = {"'not mask' is always false: write mask:invert(), or mask:count() == 0 to ask "
                   "whether it is empty",
                   "'not column' is always false: write column:eq(0) or column:missing()"},
    [PROBE_CONDITION] = {"a mask counts as true, even an empty one: write mask:count() > 0, or "
                         "mask[id] for one sample",
                         "a column counts as true, whatever it holds: write column:count() > 0, "
                         "or column[id] for one sample"},
    [PROBE_EQUAL] = {"'==' does not look at a mask's samples: write mask:invert() for those "
                     "outside, mask:count() == n, or (a - b):ne(0):count() == 0 for two masks",
                     "'==' does not look at a column's values: write column:eq(x), which gives a "
                     "mask, or column[id] == x for one sample"},
    [PROBE_UNEQUAL] = {"'~=' does not look at a mask's samples: write mask:invert() for those "
                       "outside, mask:count() ~= n, or (a - b):ne(0) for where two masks differ",
                       "'~=' does not look at a column's values: write column:ne(x), which gives "
                       "a mask, or column[id] ~= x for one sample"},
    [PROBE_DOT] = {"with a dot, the method's first argument takes the mask's place: write a colon",
                   "with a dot, the method's first argument takes the column's place: write a "
                   "colon"},
};

typedef struct watch {
    trial trial;
    findings *found;
    probed_script script;
    unsigned char *met; /* for each probe */
    bool runaway;
} watch;

static void hear_probe(watch *self, const char *text) {
    char *verdict;
    const size_t number = strtoul(text, &verdict, 10);
    if (number < self->script.count)
        self->met[number] |= strcmp(verdict, " mask") == 0     ? MET_MASK
                             : strcmp(verdict, " column") == 0 ? MET_COLUMN
                                                               : MET_FAIR;
}

static void hear_lack(watch *self, const char *text) {
    const int length = (int)strcspn(text, " ");
    if (!self->trial.bare)
        findings_add(self->found, SEVERITY_NOTE, (sighting){0},
                     "the script looks for ctx.%.*ss.%s, which was nil: to supply it, add --%s",
                     length, text, text + length + (text[length] == ' '), text);
}

static void hear(void *user, const char *message) {
    watch *self = user;
    int line;
    const char *text = findings_locate(self->found, message, &line);
    if (strncmp(text, "@probe ", 7) == 0)
        hear_probe(self, text + 7);
    else if (strncmp(text, "@lacks ", 7) == 0)
        hear_lack(self, text + 7);
}

/* A run that fails has been reported by its own case. What it met until then still counts. */
static void observe(watch *self, const hard_case *hard, const char *setting, bool bare) {
    if (self->runaway)
        return;
    self->trial.hard = hard;
    self->trial.setting = setting;
    self->trial.bare = bare;
    const outcome result = trial_run(&self->trial);
    self->runaway = outcome_is_runaway(&result);
}

static bool observe_extreme(void *context, const bh_param_info *param, const char *setting) {
    (void)param;
    watch *self = context;
    observe(self, self->trial.subject->ordinary, setting, false);
    return !self->runaway;
}

static void observe_all(watch *self) {
    const outcome opened = trial_open(&self->trial);
    if (opened.error.status != BH_OK) {
        int line;
        findings_add(self->found, SEVERITY_WARNING, (sighting){0},
                     "the operators were not checked, since the script with probes in it fails: %s",
                     findings_locate(self->found, opened.error.message, &line));
        return;
    }
    for (const hard_case *hard = self->trial.subject->kind->cases; hard->name; hard++)
        if (hard->method == METHOD_RUN)
            observe(self, hard, NULL, false);
    observe(self, self->trial.subject->ordinary, NULL, true);
    self->found->out_of_memory |= !extremes_visit(self->trial.subject->info, observe_extreme, self);
}

static void warn(const watch *self) {
    for (size_t i = 0; i < self->script.count; i++) {
        const probe place = self->script.probes[i];
        if (self->met[i] && !(self->met[i] & MET_FAIR))
            findings_add(self->found, SEVERITY_WARNING, (sighting){.line = place.line}, "%s",
                         warnings[place.kind][self->met[i] == MET_COLUMN]);
    }
}

void operators_check(const subject *about, findings *found) {
    watch self = {.found = found};
    if (probed_script_make(&self.script, about->info->source))
        self.met = calloc(self.script.count + 1, 1);
    if (self.met) {
        self.trial = (trial){about, about->ordinary, .source = self.script.source,
                             .on_warning = hear, .user = &self};
        observe_all(&self);
        warn(&self);
    }
    found->out_of_memory |= !self.met;
    free(self.met);
    probed_script_free(&self.script);
}
