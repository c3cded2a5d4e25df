/* Finds the places in a script where Lua would accept a mask or a column and get it wrong, and
 * makes a copy of the script that reports what reaches each. No metamethod sees `and`, `or` or
 * `not`.
 *
 *     if easy and n == 1 then       if probe(0, easy) and probe(2, probe_equal(1, n, 1)) then
 */
#ifndef CLI_CHECK_PROBES_H
#define CLI_CHECK_PROBES_H

#include <stdbool.h>
#include <stddef.h>

typedef enum probe_kind {
    PROBE_AND,
    PROBE_JOINED, /* the right side of an `and`, for a left side that might have been nil */
    PROBE_OR,
    PROBE_NOT,
    PROBE_CONDITION, /* of an if, elseif, while or until */
    PROBE_EQUAL,
    PROBE_UNEQUAL,
    PROBE_DOT /* a.clamp(b, 1), which Lua runs as b:clamp(1) */
} probe_kind;

typedef struct probe {
    probe_kind kind;
    int line;
} probe;

typedef struct probed_script {
    char *source; /* what it prints is described in probes.lua */
    probe *probes;
    size_t count;
} probed_script;

/* From source that compiles. False if memory runs out; free the result either way. */
bool probed_script_make(probed_script *result, const char *source);
void probed_script_free(probed_script *script);

#endif
