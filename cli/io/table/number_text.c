#include "io/table/number_text.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

enum {
    LONGEST_NUMBER = 1100, /* any double, written out in full */
    MOST_EXACT_DIGITS = 19
};

static const char *add_digits(const char *at, const char *end, uint64_t *number) {
    uint64_t sum = *number;
    for (uint64_t digit; at < end && (digit = (uint64_t)(unsigned char)*at - '0') <= 9; at++)
        sum = 10 * sum + digit;
    *number = sum;
    return at;
}

/* Not inlined, so that its buffer does not weigh on the usual case. */
static __attribute__((noinline)) double convert_exactly(span text, char mark) {
    char copy[LONGEST_NUMBER + 1];
    memcpy(copy, text.at, text.length);
    copy[text.length] = '\0';
    char *found = mark == '.' ? NULL : strchr(copy, mark);
    if (found)
        *found = '.';
    return strtod(copy, NULL);
}

/* Digits with at most a sign, a mark and an exponent. Where the digits and the power of ten are
 * both exact in a double, one operation rounds as strtod would, and far sooner. */
static inline __attribute__((always_inline)) bool read_plain(span text, char mark, double *value,
                                                             number_habits *habits) {
    static const double tens[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                  1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                  1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (text.length == 0 || text.length > LONGEST_NUMBER)
        return false;
    const char *end = span_end(text);
    const char *start = text.at + (*text.at == '-' || *text.at == '+');
    uint64_t digits = 0;
    const char *at = add_digits(start, end, &digits);
    const long whole = at - start;
    const bool marked = at < end && *at == mark;
    at = marked ? add_digits(at + 1, end, &digits) : at;
    const long places = at - start - whole - marked;
    if (whole + places == 0)
        return false;

    long power = -places;
    if (at < end && (*at == 'e' || *at == 'E')) {
        const bool down = ++at < end && *at == '-';
        const char *first = at + (down || (at < end && *at == '+'));
        uint64_t exponent = 0;
        at = add_digits(first, end, &exponent);
        if (at == first)
            return false;
        power += (down ? -1 : 1) * (at - first > 5 ? 99999 : (long)exponent);
    }
    if (at != end)
        return false;

    habits->marked |= marked;
    habits->ungrouped |= whole > 4;
    if (whole + places > MOST_EXACT_DIGITS || digits >> 53 || power < -22 || power > 22) {
        *value = convert_exactly(text, mark);
        return true;
    }
    const double size = power < 0 ? (double)digits / tens[-power] : (double)digits * tens[power];
    *value = *text.at == '-' ? -size : size;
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

    uint64_t ignored = 0;
    const char *run = add_digits(at, end, &ignored);
    const bool may_group = run > at && run - at <= 3 && *at != '0';
    bool grouped = false;
    for (size_t gap; may_group && (gap = gap_length(span_between(run, end), mark));) {
        grouped |= *run == '.' || *run == ',';
        out = mempcpy(out, at, (size_t)(run - at));
        at = run + gap;
        run = add_digits(at, end, &ignored);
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

static __attribute__((noinline)) bool read_unusual(span cell, char mark, double *value,
                                                   number_habits *habits) {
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
