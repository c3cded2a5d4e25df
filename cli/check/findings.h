/* What a check has found. A fault that shows in several cases is listed once. */
#ifndef CLI_CHECK_FINDINGS_H
#define CLI_CHECK_FINDINGS_H

#include <stdio.h>

#include "check/trial.h"

typedef enum severity {
    SEVERITY_NONE,
    SEVERITY_NOTE,
    SEVERITY_WARNING,
    SEVERITY_ERROR
} severity;

/* Where something was seen. */
typedef struct location {
    const hard_case *hard; /* NULL if it belongs to no one case */
    const char *setting;   /* as in a trial */
    int64_t turn;          /* 0 for none in particular */
    int line;              /* likewise */
} location;

typedef struct findings {
    const char *policy;
    const check_setup *setup;
    struct finding *first;
    severity worst; /* of those added since the caller last cleared it, repeats included */
    bool out_of_memory;
} findings;

void findings_add(findings *self, severity level, location where, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Takes "POLICY:LINE: " off a message of the engine. *line is 0 if it names none. */
const char *findings_locate(const findings *self, const char *message, int *line);

size_t findings_count(const findings *self, severity level);
void findings_print(const findings *self, FILE *stream);
void findings_free(findings *self);

#endif
