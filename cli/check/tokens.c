#include "check/tokens.h"

#include <ctype.h>
#include <string.h>

#define KEYWORDS                                                                                 \
    "and break do else elseif end false for function if in local nil not or repeat return then " \
    "true until while"

bool token_is(token word, const char *words) {
    for (size_t length; *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (length == word.length && memcmp(words, word.text, length) == 0)
            return true;
    }
    return false;
}

static size_t line_end_length(const char *at) {
    if (*at != '\n' && *at != '\r')
        return 0;
    return (at[1] == '\n' || at[1] == '\r') && at[1] != at[0] ? 2 : 1;
}

static const char *past_byte_order_mark(const char *source) {
    return strncmp(source, "\xef\xbb\xbf", 3) == 0 ? source + 3 : source;
}

const char *source_line(const char *source, int line) {
    const char *at = past_byte_order_mark(source);
    for (; line > 1 && *at; line--) {
        at += strcspn(at, "\r\n");
        at += line_end_length(at);
    }
    return line == 1 && *at ? at : NULL;
}

/* Each of these takes the start of something, and gives its end. */

/* NULL unless it starts with [[, [=[ or the like. */
static const char *past_long_brackets(const char *at) {
    const size_t level = *at == '[' ? strspn(at + 1, "=") : 0;
    if (*at != '[' || at[level + 1] != '[')
        return NULL;
    for (at += level + 2; *at; at++)
        if (*at == ']' && strspn(at + 1, "=") == level && at[level + 1] == ']')
            return at + level + 2;
    return at;
}

static const char *past_blanks(const char *at) {
    for (;;) {
        at += strspn(at, " \t\n\v\f\r");
        if (strncmp(at, "--", 2) != 0)
            return at;
        const char *end = past_long_brackets(at + 2);
        at = end ? end : at + strcspn(at, "\r\n");
    }
}

static const char *past_quotes(const char *at) {
    const char quote = *at++;
    while (*at && *at != quote)
        at += *at == '\\' && at[1] ? 2 : 1;
    return *at ? at + 1 : at;
}

static bool is_in_name(char byte) {
    return isalnum((unsigned char)byte) || byte == '_' || (unsigned char)byte >= 0x80;
}

static const char *past_number(const char *at) {
    const int exponent = at[0] == '0' && tolower((unsigned char)at[1]) == 'x' ? 'p' : 'e';
    do
        at++;
    while (is_in_name(*at) || *at == '.' ||
           ((*at == '-' || *at == '+') && tolower((unsigned char)at[-1]) == exponent));
    return at;
}

static const char *past_symbol(const char *at) {
    if (strncmp(at, "...", 3) == 0)
        return at + 3;
    const token pair = {.text = at, .length = 2};
    return at + (token_is(pair, "== ~= <= >= .. ::") ? 2 : 1);
}

static const char *past_token(const char *at, token_kind *kind) {
    const char *end = *at == '"' || *at == '\'' ? past_quotes(at) : past_long_brackets(at);
    if (end) {
        *kind = TOKEN_STRING;
    } else if (isdigit((unsigned char)at[*at == '.'])) {
        *kind = TOKEN_NUMBER;
        end = past_number(at);
    } else if (is_in_name(*at)) {
        *kind = TOKEN_NAME;
        for (end = at; is_in_name(*end);)
            end++;
    } else {
        *kind = *at ? TOKEN_SYMBOL : TOKEN_END;
        end = *at ? past_symbol(at) : at;
    }
    return end;
}

token token_after(token previous) {
    token next = {.text = past_blanks(previous.text + previous.length), .line = previous.line};
    for (const char *at = previous.text; at < next.text;) {
        const size_t length = line_end_length(at);
        next.line += length > 0;
        at += length > 0 ? length : 1;
    }
    next.length = (size_t)(past_token(next.text, &next.kind) - next.text);
    if (next.kind == TOKEN_NAME && token_is(next, KEYWORDS))
        next.kind = TOKEN_KEYWORD;
    return next;
}

token token_first(const char *source) {
    const char *start = past_byte_order_mark(source);
    const size_t shebang = *start == '#' ? strcspn(start, "\r\n") : 0;
    return token_after((token){.text = start, .length = shebang, .line = 1});
}
