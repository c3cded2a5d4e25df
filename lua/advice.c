#include "lua/advice.h"

#include <string.h>

#define FORGOTTEN_CALL " (call a method with a colon and parentheses, as in ctx.score:mean())"

/* The first row whose two fragments are both in the message counts. LuaJIT calls columns and masks
 * userdata. */
static const struct {
    const char *fragments[2];
    const char *advice;
} rows[] = {
    {{"attempt to compare", "function"}, FORGOTTEN_CALL},
    {{"attempt to perform arithmetic", "(a function value)"}, FORGOTTEN_CALL},
    {{"() needs a number", "not a function"}, FORGOTTEN_CALL},
    {{"attempt to compare", "userdata"},
     " (compare a column with lt, le, gt or ge, as in ctx.score:lt(1))"},
    {{"number expected, got userdata", ""},
     " (a column has methods of its own, such as sqrt() and clamp())"},
    {{"math.", "needs a number, not a column"},
     " (a column has methods of its own, such as exp() and log())"},
    {{"table expected, got userdata", ""},
     " (loop over a column or mask with 'for id = 0, ctx.samples - 1 do')"},
    {{"needs a", "mask, not a boolean"},
     " ('not' and '==' give one boolean: write mask:invert() or column:eq(x))"},
    {{"attempt to call", "(a userdata value)"},
     " (read a field with a dot and no parentheses, as in ctx.score)"},
    {{"attempt to call method", "(a number value)"},
     " (read a field with a dot and no parentheses, as in ctx.epoch)"},
    {{"unexpected symbol near '*'", ""}, " (for a power, write ^)"},
    {{"unexpected symbol near '/'", ""},
     " (a comment starts with --, and for whole division write math.floor(a / b))"},
    {{"unexpected symbol near '#'", ""}, " (a comment starts with --)"},
    {{"'=' expected near '+'", ""}, " (Lua has no +=: write x = x + 1)"},
    {{"function arguments expected", ""},
     " (a method needs parentheses, as in ctx.score:mean(), and a field a dot)"},
    {{"near '!'", ""}, " (Lua writes ~= and 'not'; for samples, column:ne(x) and mask:invert())"},
    {{"near '&'", ""}, " (for the samples in both masks, write a:both(b))"},
    {{"near '|'", ""}, " (for the samples in either mask, write a:either(b))"},
    {{"near '~'", ""}, " (for the samples outside a mask, write mask:invert())"},
};

const char *bh_advice_on(const char *message) {
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        if (strstr(message, rows[i].fragments[0]) && strstr(message, rows[i].fragments[1]))
            return rows[i].advice;
    return "";
}
