#include "check/operators.h"

#include <stdlib.h>
#include <string.h>

#include "check/hosts/host.h"
#include "check/param_limits.h"
#include "check/probes.h"

enum {
    MET_MASK = 1,
    MET_COLUMN = 2,
    MET_OTHER = 4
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

typedef struct operator_check {
    trial trial;
    findings *found;
    probed_script script;
    unsigned char *met; /* for each probe */
    bool hit_limit;
} operator_check;

static void on_probe(operator_check *self, const char *text) {
    char *kind;
    const size_t number = strtoul(text, &kind, 10);
    if (number < self->script.count)
        self->met[number] |= strcmp(kind, " mask") == 0     ? MET_MASK
                             : strcmp(kind, " column") == 0 ? MET_COLUMN
                                                            : MET_OTHER;
}

static void on_missing_column(operator_check *self, const char *text) {
    const int length = (int)strcspn(text, " ");
    if (!self->trial.bare)
        findings_add(self->found, SEVERITY_NOTE, (location){0},
                     "the script looks for ctx.%.*ss.%s, which was nil: to supply it, add --%s",
                     length, text, text + length + (text[length] == ' '), text);
}

static void on_message(void *user, const char *message) {
    operator_check *self = user;
    int line;
    const char *text = findings_locate(self->found, message, &line);
    if (strncmp(text, "@probe ", 7) == 0)
        on_probe(self, text + 7);
    else if (strncmp(text, "@lacks ", 7) == 0)
        on_missing_column(self, text + 7);
}

/* A run that fails has been reported by its own case. What it met until then still counts. */
static void observe(operator_check *self, const hard_case *hard, const char *setting, bool bare) {
    if (self->hit_limit)
        return;
    self->trial.hard = hard;
    self->trial.setting = setting;
    self->trial.bare = bare;
    const outcome result = trial_run(&self->trial);
    self->hit_limit = outcome_hit_limit(&result);
}

static bool observe_limit(void *context, const bh_param_info *param, const char *setting) {
    (void)param;
    operator_check *self = context;
    observe(self, self->trial.setup->ordinary, setting, false);
    return !self->hit_limit;
}

static void observe_all(operator_check *self) {
    const outcome opened = trial_open(&self->trial);
    if (opened.error.status != BH_OK) {
        int line;
        findings_add(self->found, SEVERITY_WARNING, (location){0},
                     "the operators were not checked, since the script with probes in it fails: %s",
                     findings_locate(self->found, opened.error.message, &line));
        return;
    }
    for (const hard_case *hard = self->trial.setup->kind->cases; hard->name; hard++)
        if (hard->method == METHOD_RUN)
            observe(self, hard, NULL, false);
    observe(self, self->trial.setup->ordinary, NULL, true);
    self->found->out_of_memory |= !param_limits_visit(self->trial.setup->info, observe_limit, self);
}

static void warn(const operator_check *self) {
    for (size_t i = 0; i < self->script.count; i++) {
        const probe place = self->script.probes[i];
        if (self->met[i] && !(self->met[i] & MET_OTHER))
            findings_add(self->found, SEVERITY_WARNING, (location){.line = place.line}, "%s",
                         warnings[place.kind][self->met[i] == MET_COLUMN]);
    }
}

void operators_check(const check_setup *setup, findings *found) {
    operator_check self = {.found = found};
    if (probed_script_make(&self.script, setup->info->source))
        self.met = calloc(self.script.count + 1, 1);
    if (self.met) {
        self.trial = (trial){setup, setup->ordinary, .source = self.script.source,
                             .on_warning = on_message, .user = &self};
        observe_all(&self);
        warn(&self);
    }
    found->out_of_memory |= !self.met;
    free(self.met);
    probed_script_free(&self.script);
}
