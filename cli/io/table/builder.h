/* How the parsers of the formats fill in a table. What returns false has said why. */
#ifndef CLI_IO_TABLE_BUILDER_H
#define CLI_IO_TABLE_BUILDER_H

#include "io/table/table.h"

bool delimited_read(table *self);
bool json_table_read(table *self);

/* The name that a header's field or a key gives. It may be in quotes. */
column_name table_name(const table *self, span field);

bool role_matches(const column_role *role, const column_name *name);

/* Finds or starts the column of this name, which stands at `at`. NULL if it is not wanted. */
bool table_place(table *self, const column_name *name, const char *at, column **placed);

/* The column for values that come without a name. */
column *table_place_values(table *self);

/* Says that no column has a name that the role goes by, where `found` was looked at. */
bool table_lacks(const table *self, size_t role, span found);

/* Makes room for one more cell. */
bool column_grow(const table *self, column *grown);

/* The cell is no longer than LONGEST_LINE. */
static inline bool column_append(const table *self, column *to, span cell) {
    if (to->count == to->capacity && !column_grow(self, to))
        return false;
    to->cells[to->count++] = (uint64_t)(cell.at - self->source->text.at) << 24 | cell.length;
    return true;
}

/* Adds lacking cells until there are `count`. */
bool column_pad(const table *self, column *padded, size_t count);

#endif
