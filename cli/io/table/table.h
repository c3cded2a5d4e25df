/* The one reader of tables: CSV and its relatives, JSON and JSON Lines.
 *
 * Reading only finds the cells, as places in the document's text. Whoever knows what a column
 * means then converts all of it at once, with numbers.h, labels.h or sample_ids.h. So a decimal
 * mark is decided by the whole column, and a message can always quote the cell and name its line.
 */
#ifndef CLI_IO_TABLE_TABLE_H
#define CLI_IO_TABLE_TABLE_H

#include <stdint.h>

#include "io/document.h"

enum {
    ROLE_VALUE = 0, /* the one column that every table has, such as the loss */
    ROLE_ID = 1,
    TABLE_ROLES = 4,
    TABLE_OTHERS = 64, /* as many as a pruner takes */
    TABLE_COLUMNS = TABLE_ROLES + TABLE_OTHERS
};

/* In lower case, with _ between its words. */
typedef struct column_name {
    char text[64];
} column_name;

/* A column that the command looks for. */
typedef struct column_role {
    const char *names[3]; /* up to a NULL */
    const char *flag;     /* the flag that picks another name */
    const char *picked;   /* its value, or NULL; "none" leaves the role unfilled */
} column_role;

typedef struct table_request {
    const text_options *text;
    column_role roles[TABLE_ROLES];
    bool batches;            /* whether a JSON record may hold an array of values */
    bool others;             /* whether to keep the columns that have no role */
    const char *only_others; /* NULL, or which of them: names with commas between */
} table_request;

typedef struct column {
    column_name name; /* empty if the table has no such column */
    uint64_t *cells;  /* an offset in the text and a length; 0 where a row lacks the cell */
    size_t count;
    size_t capacity;
} column;

typedef struct table {
    const document *source;
    table_request request;
    size_t rows;       /* from 1 to UINT32_MAX */
    size_t row_length; /* 0, or that of the inner arrays if the values are an array of arrays */
    column columns[TABLE_COLUMNS]; /* by role, and then the others */
    size_t other_count;

    column row_starts;     /* only where rows may lack cells */
    const char *empty_row; /* the first empty row that may have been meant as a missing value */
    bool one_field;        /* each row is text with nothing but its value */
    bool may_end_in_total; /* the last row starts with a word such as "Total" */
    bool too_many_others;  /* there were more other columns than it keeps */
} table;

/* Reads a document that is text or JSON, and borrows it. On failure says why. Free it either way.
 */
bool table_read(table *self, const document *source, const table_request *request);
void table_free(table *self);

static inline bool table_has(const table *self, size_t index) {
    return self->columns[index].name.text[0] != '\0';
}

/* A cell as it stands in the text, with any quotes and spaces. */
static inline span table_cell(const table *self, const column *of, size_t row) {
    return (span){self->source->text.at + (of->cells[row] >> 24), of->cells[row] & LONGEST_LINE};
}

/* What a cell says, without them. The text is in the document or in `room`, of cell.length bytes.
 */
span table_unquote(const table *self, span cell, char *room);

/* The line of a cell, for messages. */
size_t table_line(const table *self, size_t index, size_t row);

/* Says that the file cannot be read: "line 5 (row 4): loss is 'x', " and then the complaint. */
void table_error(const table *self, size_t index, size_t row, const char *complaint, ...)
    __attribute__((format(printf, 4, 5)));
#define REFUSE_CELL(...) (table_error(__VA_ARGS__), false)

#endif
