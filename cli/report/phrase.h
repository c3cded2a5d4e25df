/* Short texts that are passed by value, so that a page is written without allocating them. */
#ifndef CLI_REPORT_PHRASE_H
#define CLI_REPORT_PHRASE_H

/* It holds the engine's longest message. What does not fit is cut, and ends in an ellipsis. */
typedef struct phrase {
    char text[1280];
} phrase;

phrase phrase_of(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Appends an item to a list, after `separator` unless it is the first. */
void phrase_add(phrase *list, const char *separator, const char *item);

typedef enum unit {
    UNIT_PLAIN, /* 0.03125 */
    UNIT_COUNT, /* 60,000 */
    UNIT_SHARE  /* 37.5% */
} unit;

/* A number to the digits that are worth reading, or a dash for NaN. */
phrase phrase_number(double value, unit kind);

/* Such as "1 run" or "2 runs". */
phrase phrase_counted(double count, const char *noun);

#endif
