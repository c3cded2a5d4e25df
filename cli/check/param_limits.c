#include "check/param_limits.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct visitor {
    param_limit_fn visit;
    void *context;
    bool out_of_memory;
} visitor;

static bool visit_text(visitor *self, const bh_param_info *param, const char *value) {
    char *setting;
    self->out_of_memory = asprintf(&setting, "%s=%s", param->name, value) < 0;
    if (self->out_of_memory)
        return false;
    const bool go_on = self->visit(self->context, param, setting);
    free(setting);
    return go_on;
}

static bool visit_number(visitor *self, const bh_param_info *param, double value) {
    char text[32];
    snprintf(text, sizeof text, "%.15g", value);
    if (strtod(text, NULL) != value)
        snprintf(text, sizeof text, "%.17g", value);
    return !isfinite(value) || visit_text(self, param, text);
}

static bool visit_param(visitor *self, const bh_param_info *param) {
    for (int64_t i = 0; i < param->choice_count; i++)
        if (!visit_text(self, param, param->choices[i]))
            return false;
    if (param->choice_count > 0)
        return true;
    if (strcmp(param->type, "boolean") == 0)
        return visit_text(self, param, "false") && visit_text(self, param, "true");
    const bool whole = strcmp(param->type, "integer") == 0;
    return visit_number(self, param, whole ? ceil(param->min) : param->min) &&
           visit_number(self, param, whole ? floor(param->max) : param->max);
}

bool param_limits_visit(const bh_policy_info *info, param_limit_fn visit, void *context) {
    visitor self = {visit, context, false};
    for (int64_t i = 0; i < info->param_count; i++)
        if (!visit_param(&self, info->params[i]))
            break;
    return !self.out_of_memory;
}
