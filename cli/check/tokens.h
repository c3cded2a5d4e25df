/* Cuts Lua source into tokens. The source has been compiled, so nothing here reports mistakes. */
#ifndef CLI_CHECK_TOKENS_H
#define CLI_CHECK_TOKENS_H

#include <stdbool.h>
#include <stddef.h>

typedef enum token_kind {
    TOKEN_END,
    TOKEN_NAME,
    TOKEN_KEYWORD,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_SYMBOL
} token_kind;

typedef struct token {
    token_kind kind;
    const char *text; /* in the source */
    size_t length;
    int line;
} token;

/* Both pass over white space and comments. After TOKEN_END comes TOKEN_END. */
token token_first(const char *source);
token token_after(token previous);

/* Whether the token is one of the words, which have a space between each two. */
bool token_is(token word, const char *words);

/* Where a line starts, as Lua counts them; NULL if there is no such line. */
const char *source_line(const char *source, int line);

#endif
