#include "report/phrase.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void mark_cut(phrase *full) {
    static const char ellipsis[] = "…";
    size_t cut = sizeof full->text - sizeof ellipsis;
    while (cut > 0 && (full->text[cut] & 0xc0) == 0x80)
        cut--;
    memcpy(full->text + cut, ellipsis, sizeof ellipsis);
}

phrase phrase_of(const char *format, ...) {
    phrase made;
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(made.text, sizeof made.text, format, arguments) >= (int)sizeof made.text)
        mark_cut(&made);
    va_end(arguments);
    return made;
}

void phrase_add(phrase *list, const char *separator, const char *item) {
    if (*item)
        *list = phrase_of("%s%s%s", list->text, *list->text ? separator : "", item);
}

static phrase grouped(double value) {
    const phrase digits = phrase_of("%.0f", fabs(value));
    phrase made = {{0}};
    char *out = made.text;
    if (value < 0)
        *out++ = '-';
    for (const char *at = digits.text; *at; at++) {
        *out++ = *at;
        if (at[1] && strlen(at + 1) % 3 == 0)
            *out++ = ',';
    }
    return made;
}

/* A share that is close to all or nothing gets the digits that tell it from them. */
static phrase percentage(double share) {
    const double margin = fmin(fabs(share), fabs(1 - share));
    const double scale = margin > 0 && margin < 0.01 ? pow(10, -floor(log10(margin)) - 1) : 10;
    const double rounded = scale < 1e10 ? round(100 * share * scale) / scale : round(100 * share);
    return phrase_of("%.12g%%", rounded + 0.0);
}

phrase phrase_number(double value, unit kind) {
    if (isnan(value))
        return phrase_of("–");
    if (kind == UNIT_SHARE)
        return percentage(value);
    if (fabs(value) < 1e15 && (kind == UNIT_COUNT || fabs(value) >= 1e4))
        return grouped(value);
    return phrase_of("%.4g", value);
}

phrase phrase_counted(double count, const char *noun) {
    return phrase_of("%s %s%s", phrase_number(count, UNIT_COUNT).text, noun, count == 1 ? "" : "s");
}
