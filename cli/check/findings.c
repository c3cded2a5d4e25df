#include "check/findings.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "check/hosts/host.h"
#include "check/tokens.h"
#include "printable.h"

typedef struct finding {
    struct finding *next;
    severity level;
    location where;  /* first seen; it owns its setting */
    uint64_t others; /* a bit for each other case that showed it */
    char text[sizeof(bh_error) + 256];
} finding;

const char *findings_locate(const findings *self, const char *message, int *line) {
    *line = 0;
    /* The engine does not call a built-in's probed copy by the built-in's name. */
    const char *name = strncmp(message, "policy:", 7) == 0 ? "policy" : self->policy;
    const size_t length = strlen(name);
    if (strncmp(message, name, length) != 0 || message[length] != ':')
        return message;
    char *end;
    *line = (int)strtol(message + length + 1, &end, 10);
    return end + strspn(end, ": ");
}

/* ---- Collecting ------------------------------------------------------------------------------ */

/* Messages are alike if they differ only in their numbers, or in the value after a ", not". */
static bool alike(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, "-.0123456789");
        b += strspn(b, "-.0123456789");
        if (*a != *b)
            return false;
        if (!*a || (strncmp(a, ", not ", 6) == 0 && strncmp(b, ", not ", 6) == 0))
            return true;
    }
}

/* Errors on one line are one fault, which the next check will show again if it was two. */
static bool is_repeat(const finding *known, const finding *fresh) {
    if (known->level != fresh->level || known->where.line != fresh->where.line)
        return false;
    const bool from_script = fresh->where.line > 0 && fresh->where.hard && known->where.hard;
    return from_script || alike(known->text, fresh->text);
}

void findings_add(findings *self, severity level, location where, const char *format, ...) {
    finding fresh = {.level = level, .where = where};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.text, sizeof fresh.text, format, arguments);
    va_end(arguments);
    if (level > self->worst)
        self->worst = level;

    finding **link = &self->first;
    for (; *link; link = &(*link)->next)
        if (is_repeat(*link, &fresh)) {
            if (where.hard && where.hard != (*link)->where.hard)
                (*link)->others |= UINT64_C(1) << (where.hard - self->setup->kind->cases);
            return;
        }
    *link = malloc(sizeof fresh);
    if (*link) {
        **link = fresh;
        (*link)->where.setting = where.setting ? strdup(where.setting) : NULL;
    }
    self->out_of_memory |= !*link || (where.setting && !(*link)->where.setting);
}

size_t findings_count(const findings *self, severity level) {
    size_t count = 0;
    for (const finding *each = self->first; each; each = each->next)
        count += each->level == level;
    return count;
}

void findings_free(findings *self) {
    for (finding *each = self->first, *next; each; each = next) {
        next = each->next;
        free((void *)each->where.setting);
        free(each);
    }
}

/* ---- Printing -------------------------------------------------------------------------------- */

static void quote_line(FILE *stream, const char *source, int line) {
    const char *start = source_line(source, line);
    if (!start)
        return;
    start += strspn(start, " \t");
    char text[160];
    const size_t length = strcspn(start, "\r\n");
    snprintf(text, sizeof text, "%.*s", (int)length, start);
    fprintf(stream, "%7d | ", line);
    printable_write(stream, text, PRINTABLE_LINES);
    fputs(length < sizeof text ? "\n" : "...\n", stream);
}

static void print_location(const check_setup *setup, FILE *stream, const finding *each) {
    const hard_case *cases = setup->kind->cases;
    const location where = each->where;
    fputs("    seen", stream);
    if (where.turn > 0)
        fprintf(stream, " in %s %" PRId64, setup->kind->turn, where.turn);
    fprintf(stream, " with %s\n",
            where.setting ? "a parameter at its limit" : where.hard->description);
    fprintf(stream, "    to repeat it, add --case %s",
            (where.setting ? setup->ordinary : where.hard)->name);
    if (where.setting) {
        fputs(" --set ", stream);
        shell_write_word(stream, where.setting);
    }
    const char *separator = "\n    also in: ";
    for (size_t i = 0; cases[i].name; i++)
        if (each->others >> i & 1) {
            fprintf(stream, "%s%s", separator, cases[i].name);
            separator = ", ";
        }
    fputc('\n', stream);
}

static void print_finding(const findings *self, FILE *stream, const finding *each) {
    static const char *const labels[] = {
        [SEVERITY_NOTE] = "note", [SEVERITY_WARNING] = "warning", [SEVERITY_ERROR] = "error"};
    fputc('\n', stream);
    printable_write(stream, self->policy, PRINTABLE_LINE);
    if (each->where.line > 0)
        fprintf(stream, ":%d", each->where.line);
    fprintf(stream, ": %s: ", labels[each->level]);
    printable_write(stream, each->text, PRINTABLE_LINES);
    fputc('\n', stream);
    quote_line(stream, self->setup->info->source, each->where.line);
    if (each->where.hard)
        print_location(self->setup, stream, each);
}

void findings_print(const findings *self, FILE *stream) {
    for (severity level = SEVERITY_ERROR; level > SEVERITY_NONE; level--)
        for (const finding *each = self->first; each; each = each->next)
            if (each->level == level)
                print_finding(self, stream, each);
}
