#include "usage/nearest.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

enum {
    LONGEST_WORD = 40
};

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Insertions, deletions, replacements and swaps of neighbours, ignoring the case of `word`. */
static size_t edit_distance(const char *word, size_t word_length, const char *name,
                            size_t name_length) {
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= word_length; i++)
        for (size_t j = 0; j <= name_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            const bool differs = tolower((unsigned char)word[i - 1]) != name[j - 1];
            cost[i][j] =
                smaller(cost[i - 1][j - 1] + differs, smaller(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && word[i - 1] == name[j - 2] && word[i - 2] == name[j - 1])
                cost[i][j] = smaller(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    return cost[word_length][name_length];
}

void nearest_offer(nearest *search, const char *name) {
    const char *word = search->word + strspn(search->word, "-");
    const char *bare = name + strspn(name, "-");
    const size_t word_length = strlen(word);
    const size_t bare_length = strlen(bare);
    if (word_length > LONGEST_WORD || bare_length > LONGEST_WORD)
        return;

    const size_t distance = edit_distance(word, word_length, bare, bare_length);
    const bool abbreviates = word_length >= 3 && strncmp(word, bare, word_length) == 0;
    const bool plausible = abbreviates || distance <= (bare_length + 2) / 3;
    if (plausible && (!search->name || distance < search->distance)) {
        search->name = name;
        search->distance = distance;
    }
}
