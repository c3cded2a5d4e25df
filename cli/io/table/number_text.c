#include "io/table/number_text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

enum {
    LONGEST_NUMBER = 1100 /* any double, written out in full */
};

static const char *after_digits(const char *at, const char *end) {
    while (at < end && *at >= '0' && *at <= '9')
        at++;
    return at;
}

/* Digits with at most a sign, a mark and an exponent: strtod alone would also take hexadecimal. */
static bool read_plain(span text, char mark, double *value, number_habits *habits) {
    char copy[LONGEST_NUMBER + 1];
    if (text.length == 0 || text.length > LONGEST_NUMBER)
        return false;
    bool marked = false;
    for (size_t i = 0; i < text.length; i++) {
        const char next = text.at[i];
        if (next != mark && !isdigit((unsigned char)next) && !strchr("+-eE", next))
            return false;
        marked |= next == mark;
        copy[i] = (char)(next == mark ? '.' : next);
    }
    copy[text.length] = '\0';
    char *end;
    *value = strtod(copy, &end);
    if (end != copy + text.length)
        return false;
    const char *whole = copy + (*copy == '-' || *copy == '+');
    habits->marked |= marked;
    habits->ungrouped |= after_digits(whole, end) - whole > 4;
    return true;
}

/* The length of what may stand between thousands at the start of `text`, or 0. */
static size_t gap_length(span text, char mark) {
    const char *const gaps[] = {mark == '.' ? "," : ".", " ", "'", "\u00a0", "\u202f", "\u2019"};
    for (size_t i = 0; i < sizeof gaps / sizeof *gaps; i++)
        if (span_starts(text, gaps[i]))
            return strlen(gaps[i]);
    return 0;
}

/* Copies the number without the gaps between its thousands, and with an ASCII minus. */
static bool read_typeset(span text, char mark, double *value, number_habits *habits) {
    static const char minus[] = "\u2212";
    char plain[LONGEST_NUMBER];
    if (text.length > sizeof plain)
        return false;
    const char *end = span_end(text);
    const char *at = text.at;
    char *out = plain;
    if (span_starts(text, minus) || span_starts(text, "-")) {
        at += *at == '-' ? 1 : strlen(minus);
        *out++ = '-';
    }

    const char *run = after_digits(at, end);
    const bool may_group = run > at && run - at <= 3 && *at != '0';
    bool grouped = false;
    for (size_t gap; may_group && (gap = gap_length(span_between(run, end), mark));) {
        grouped |= *run == '.' || *run == ',';
        out = mempcpy(out, at, (size_t)(run - at));
        at = run + gap;
        run = after_digits(at, end);
        if (run - at != 3)
            return false;
    }
    out = mempcpy(out, at, (size_t)(end - at));

    number_habits own = {0};
    if (!read_plain(span_between(plain, out), mark, value, &own))
        return false;
    habits->marked |= own.marked;
    habits->grouped |= grouped;
    return true;
}

static span bare(span cell) {
    cell = span_trim(cell);
    const bool quoted = cell.length >= 2 && cell.at[0] == '"' && span_end(cell)[-1] == '"';
    return quoted ? span_trim((span){cell.at + 1, cell.length - 2}) : cell;
}

static bool read_unusual(span cell, char mark, double *value, number_habits *habits) {
    static const char *const missing[] = {"",     "nan",  "-nan", "na",   "n/a",
                                          "#n/a", "<na>", "null", "none", NULL};
    static const char *const infinite[] = {"inf",       "+inf",      "-inf", "infinity",
                                           "+infinity", "-infinity", NULL};
    const span text = bare(cell);
    if (read_plain(text, mark, value, habits) || read_typeset(text, mark, value, habits))
        return true;
    *value = NAN;
    if (span_is_among(text, infinite))
        *value = *text.at == '-' ? -INFINITY : INFINITY;
    return isinf(*value) || span_is_among(text, missing);
}

bool number_read(span cell, char mark, double *value, number_habits *habits) {
    return read_plain(cell, mark, value, habits) || read_unusual(cell, mark, value, habits);
}

bool truth_read(span cell, double *value) {
    const span text = bare(cell);
    const bool yes = span_is_among(text, (const char *const[]){"true", "yes", NULL});
    *value = yes;
    return yes || span_is_among(text, (const char *const[]){"false", "no", NULL});
}
