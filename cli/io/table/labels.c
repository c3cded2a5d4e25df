#include "io/table/labels.h"

#include <ctype.h>
#include <stdlib.h>

#include "message.h"

void labels_free(labels *self) {
    for (size_t i = 0; self->texts && i < self->count; i++)
        free(self->texts[i]);
    free((void *)self->texts);
    free(self->numbers);
    free(self->of_row);
    *self = (labels){0};
}

/* ---- Whole numbers --------------------------------------------------------------------------- */

typedef struct word {
    uint64_t bits;
    size_t before;
} word;

static void rank_by_bits(labels *self, const double *counts, size_t rows, const word *words) {
    for (size_t at = 0, label = 0; label < self->count; at++)
        for (uint64_t bits = words[at].bits; bits; bits &= bits - 1)
            self->numbers[label++] = (double)(64 * (int64_t)at + __builtin_ctzll(bits));
    for (size_t row = 0; row < rows; row++) {
        const int64_t value = (int64_t)counts[row];
        const word *own = &words[value / 64];
        const uint64_t below = own->bits & ((UINT64_C(1) << value % 64) - 1);
        self->of_row[row] = (uint32_t)own->before + (uint32_t)__builtin_popcountll(below);
    }
}

/* For numbers that are not much larger than there are rows. A bit for each needs no sorting, and
 * stays in the cache when they come in random order. */
static bool rank_small(labels *self, const double *counts, size_t rows, size_t largest) {
    word *words = calloc(largest / 64 + 1, sizeof *words);
    if (!words)
        return FAIL("out of memory");
    for (size_t row = 0; row < rows; row++) {
        const uint64_t value = (uint64_t)(int64_t)counts[row];
        words[value / 64].bits |= UINT64_C(1) << value % 64;
        self->of_row[row] = (uint32_t)value;
    }
    for (size_t at = 0; at <= largest / 64; at++) {
        words[at].before = self->count;
        self->count += (size_t)__builtin_popcountll(words[at].bits);
    }
    if (self->count > largest) {
        free(self->numbers);
        self->numbers = NULL;
    } else {
        rank_by_bits(self, counts, rows, words);
    }
    free(words);
    return true;
}

static int compare_numbers(const void *left, const void *right) {
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

static void rank_large(labels *self, const double *counts, size_t rows) {
    double *sorted = memcpy(self->numbers, counts, rows * sizeof *counts);
    qsort(sorted, rows, sizeof *sorted, compare_numbers);
    for (size_t i = 0; i < rows; i++)
        if (i == 0 || sorted[i] != sorted[self->count - 1])
            sorted[self->count++] = sorted[i];
    for (size_t row = 0; row < rows; row++) {
        const double *found =
            bsearch(&counts[row], sorted, self->count, sizeof *sorted, compare_numbers);
        self->of_row[row] = (uint32_t)(found - sorted);
    }
}

bool labels_of_counts(labels *self, const double *counts, size_t rows) {
    *self = (labels){calloc(rows, sizeof(uint32_t)), .numbers = calloc(rows, sizeof(double))};
    if (!self->of_row || !self->numbers)
        return FAIL("out of memory");
    double largest = 0;
    for (size_t row = 0; row < rows; row++)
        largest = counts[row] > largest ? counts[row] : largest;
    if (largest < 64.0 * (double)rows + 1024)
        return rank_small(self, counts, rows, (size_t)largest);
    rank_large(self, counts, rows);
    return true;
}

/* ---- Texts ----------------------------------------------------------------------------------- */

/* The texts so far, in the order in which they came, with a hash table that is at most half full.
 */
typedef struct dictionary {
    labels *found;
    uint32_t *slots; /* a label + 1, or 0 */
    size_t mask;
} dictionary;

static uint32_t *slot_of(const dictionary *known, const char *text) {
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */
    for (const char *at = text; *at; at++)
        hash = (hash ^ (unsigned char)*at) * 0x100000001b3;
    size_t at = (hash ^ hash >> 32) & known->mask;
    while (known->slots[at] && strcmp(known->found->texts[known->slots[at] - 1], text) != 0)
        at = (at + 1) & known->mask;
    return &known->slots[at];
}

static bool look_up(dictionary *known, const char *text, uint32_t *label) {
    labels *found = known->found;
    uint32_t *slot = slot_of(known, text);
    if (!*slot) {
        found->texts[found->count] = strdup(text);
        if (!found->texts[found->count])
            return false;
        *slot = (uint32_t)++found->count;
    }
    *label = *slot - 1;
    return true;
}

static int compare_texts(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static bool put_in_order(const dictionary *known, size_t rows) {
    labels *found = known->found;
    char **sorted = (char **)calloc(found->count + 1, sizeof *sorted);
    uint32_t *ranks = calloc(found->count + 1, sizeof *ranks);
    const bool made = sorted && ranks;
    if (made) {
        memcpy((void *)sorted, (void *)found->texts, found->count * sizeof *sorted);
        qsort((void *)sorted, found->count, sizeof *sorted, compare_texts);
        for (size_t rank = 0; rank < found->count; rank++)
            ranks[*slot_of(known, sorted[rank]) - 1] = (uint32_t)rank;
        for (size_t row = 0; row < rows; row++)
            found->of_row[row] = ranks[found->of_row[row]];
        memcpy((void *)found->texts, (void *)sorted, found->count * sizeof *sorted);
    }
    free((void *)sorted);
    free(ranks);
    return made;
}

bool labels_of_texts(labels *self, const table *source, size_t index, letter_case letters,
                     size_t most) {
    const size_t room_for = (most < source->rows ? most : source->rows) + 1;
    dictionary known = {self, .mask = 1};
    while (known.mask < 2 * room_for)
        known.mask = 2 * known.mask + 1;
    known.slots = calloc(known.mask + 1, sizeof *known.slots);
    *self = (labels){calloc(source->rows, sizeof(uint32_t)),
                     .texts = (char **)calloc(room_for, sizeof(char *))};
    size_t longest = 0;
    for (size_t row = 0; row < source->rows; row++)
        longest |= table_cell(source, &source->columns[index], row).length;
    char *room = malloc(longest + 1);

    bool made = known.slots && self->of_row && self->texts && room;
    for (size_t row = 0; made && row < source->rows && self->count <= most; row++) {
        const span cell = table_cell(source, &source->columns[index], row);
        const bool null =
            source->source->format == DOCUMENT_JSON && span_equals(cell, span_of("null"));
        const span text = null ? span_of("") : table_unquote(source, cell, room);
        for (size_t i = 0; i < text.length; i++) /* the text may be further on in the room */
            room[i] =
                (char)(letters == CASE_LOWERED ? tolower((unsigned char)text.at[i]) : text.at[i]);
        room[text.length] = '\0';
        made = look_up(&known, room, &self->of_row[row]);
    }
    if (self->count > most)
        labels_free(self);
    else
        made = made && put_in_order(&known, source->rows);
    free(known.slots);
    free(room);
    return made || FAIL("out of memory");
}
