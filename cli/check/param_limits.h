/* The values at which a policy's parameters are tried. */
#ifndef CLI_CHECK_PARAM_LIMITS_H
#define CLI_CHECK_PARAM_LIMITS_H

#include "billhook.h"

/* Gets "NAME=VALUE", and returns whether to go on. */
typedef bool (*param_limit_fn)(void *context, const bh_param_info *param, const char *setting);

/* Visits each declared min and max, each choice, and true and false. False if memory runs out. */
bool param_limits_visit(const bh_policy_info *info, param_limit_fn visit, void *context);

#endif
