/* Finding out how delimited text is laid out: its separator, its header and where its rows start.
 */
#ifndef CLI_IO_TABLE_LAYOUT_H
#define CLI_IO_TABLE_LAYOUT_H

#include "io/table/table.h"

typedef struct layout {
    char separator;
    span header; /* empty for one number a line */
    char header_separator;
    size_t width;       /* the header's fields, up to the last that has a name */
    size_t value_field; /* the one of ROLE_VALUE */
    span body;
} layout;

/* On failure says why. */
bool layout_find(const table *self, layout *found);

/* Whether a line is a comment, or a rule such as ---+---, given that it is no row of values. */
bool is_decoration(span line);

#endif
