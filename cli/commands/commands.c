#include "commands/commands.h"

// clang-format off
#define EACH_COMMAND(X) \
    X(new_command)      \
    X(check_command)    \
    X(policies_command) \
    X(plan_command)     \
    X(replay_command)   \
    X(pack_command)     \
    X(report_command)   \
    X(inspect_command)
// clang-format on

#define DECLARE(name) extern const command name;
EACH_COMMAND(DECLARE)

#define POINT_TO(name) &(name),
const command *const commands[] = {EACH_COMMAND(POINT_TO) NULL};
