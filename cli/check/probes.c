#include "check/probes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check/tokens.h"
#include "embedded.h"

/* The methods that can do without their receiver and still find arguments enough. */
#define METHODS_THAT_SHIFT "clamp where count_by sum_by mean_by rank_by"

/* A token, with what goes around it in the copy. Probes are linked by their number plus 1. */
typedef struct slot {
    token word;
    size_t outermost; /* of the probes that open before it */
    size_t closing;   /* how many close after it */
    bool is_comma;    /* it is the operator of a comparison, which becomes a call */
} slot;

typedef struct span {
    size_t first, last; /* slots */
} span;

typedef struct expression {
    span whole;
    span tail;    /* the last operand of its `and`s and `or`s, which the next test will fall on */
    bool guarded; /* an `and` comes just before the tail */
} expression;

/* It needs the extent of each operand, and of statements only where their blocks end. Its recursion
 * is no deeper than that of LuaJIT's parser, which has accepted the source. */
typedef struct parser {
    slot *slots;
    size_t at;
    probed_script *result;
    size_t *inner; /* for each probe, the next that opens at the same token */
} parser;

static token peek(const parser *self) {
    return self->slots[self->at].word;
}

static bool accept(parser *self, const char *words) {
    const bool found = token_is(peek(self), words);
    self->at += found;
    return found;
}

static void advance(parser *self) {
    self->at += peek(self).kind != TOKEN_END;
}

/* Inner probes are added first. A token is the `cause` of two at most, so there is room for all. */
static void add_probe(parser *self, probe_kind kind, size_t cause, span around) {
    const size_t number = self->result->count++;
    self->result->probes[number] = (probe){kind, self->slots[cause].word.line};
    self->inner[number] = self->slots[around.first].outermost;
    self->slots[around.first].outermost = number + 1;
    self->slots[around.last].closing++;
}

/* Whether the tokens from `at` on spell out `original` again. */
static bool repeats(const parser *self, span original, size_t at) {
    for (size_t i = original.first; i <= original.last; i++, at++) {
        const token a = self->slots[i].word;
        const token b = self->slots[at].word;
        if (a.length != b.length || memcmp(a.text, b.text, a.length) != 0)
            return false;
    }
    return true;
}

/* Whether an operand names `word`, or is a call of a function that may. */
static bool may_use(const parser *self, span operand, size_t word) {
    for (size_t at = operand.first; at <= operand.last; at++)
        if (repeats(self, (span){word, word}, at))
            return true;
    return token_is(self->slots[operand.first + 1].word, "(");
}

/* ---- Parsing --------------------------------------------------------------------------------- */

static expression parse_expression(parser *self, int above);
static void parse_block(parser *self);

static expression single(const parser *self, size_t first) {
    const span whole = {first, self->at - 1};
    return (expression){whole, whole, false};
}

static bool parse_suffix(parser *self, size_t first) {
    const size_t start = self->at;
    if (accept(self, ":") || peek(self).kind == TOKEN_STRING) {
        advance(self); /* the method's name, or an argument without parentheses */
    } else if (accept(self, ".")) {
        const span object = {first, start - 1};
        const bool may_shift = token_is(peek(self), METHODS_THAT_SHIFT);
        advance(self);
        if (may_shift && token_is(peek(self), "(") && !repeats(self, object, self->at + 1))
            add_probe(self, PROBE_DOT, start, object);
    } else if (accept(self, "( [ {")) {
        parse_block(self);
    }
    return self->at > start;
}

static expression parse_operand(parser *self) {
    const size_t first = self->at;
    if (accept(self, "function {")) {
        parse_block(self);
        return single(self, first);
    }
    expression result;
    if (accept(self, "(")) {
        result = parse_expression(self, 0);
        parse_block(self); /* the parenthesis, or the rest of a function's parameters */
        result.whole = single(self, first).whole;
    } else {
        const bool named = peek(self).kind == TOKEN_NAME;
        advance(self);
        result = single(self, first);
        if (!named)
            return result;
    }
    while (parse_suffix(self, first))
        result = single(self, first);
    return result;
}

static bool starts_expression(token word) {
    return word.kind == TOKEN_NAME || word.kind == TOKEN_NUMBER || word.kind == TOKEN_STRING ||
           token_is(word, "nil true false function not - # ( { ...");
}

/* Finer levels would change the extent of no operand that gets a probe. */
enum {
    LEVEL_NONE,
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_COMPARISON,
    LEVEL_ARITHMETIC,
    LEVEL_UNARY,
    LEVEL_POWER
};

static int level_of(token word) {
    static const char *const operators[] = {
        [LEVEL_OR] = "or",
        [LEVEL_AND] = "and",
        [LEVEL_COMPARISON] = "== ~= < <= > >=",
        [LEVEL_ARITHMETIC] = ".. + - * / %",
        [LEVEL_UNARY] = "",
        [LEVEL_POWER] = "^",
    };
    int level = LEVEL_POWER;
    while (level > LEVEL_NONE && !token_is(word, operators[level]))
        level--;
    return level;
}

static expression parse_unary(parser *self) {
    const size_t first = self->at;
    if (!accept(self, "not - #"))
        return parse_operand(self);
    const expression operand = parse_expression(self, LEVEL_UNARY);
    /* `if not column then error(...)` asks whether there is one. */
    const bool insists =
        token_is(peek(self), "then") && token_is(self->slots[self->at + 1].word, "error");
    if (token_is(self->slots[first].word, "not") && !insists)
        add_probe(self, PROBE_NOT, first, operand.tail);
    return single(self, first);
}

static expression parse_binary(parser *self, expression left) {
    const size_t cause = self->at++;
    const token sign = self->slots[cause].word;
    const expression right = parse_expression(self, level_of(sign));
    expression result = single(self, left.whole.first);
    if (token_is(sign, "and")) {
        /* In `mask and mask:count()` the test is a guard, whether or not it is ever needed. */
        const bool guards =
            repeats(self, left.tail, cause + 1) &&
            token_is(self->slots[cause + 2 + left.tail.last - left.tail.first].word, ": [");
        if (!guards)
            add_probe(self, PROBE_AND, cause, left.tail);
        const bool chooses = token_is(peek(self), "or");
        if (!guards && !chooses && !may_use(self, right.whole, left.tail.last))
            add_probe(self, PROBE_JOINED, cause, right.whole);
        return (expression){result.whole, right.tail, true};
    }
    if (token_is(sign, "or")) {
        if (!left.guarded) /* `c and a or b` chooses a, and means no test of it */
            add_probe(self, PROBE_OR, cause, left.tail);
        return (expression){result.whole, right.tail, right.guarded};
    }
    if (token_is(sign, "== ~=")) {
        self->slots[cause].is_comma = true;
        add_probe(self, token_is(sign, "==") ? PROBE_EQUAL : PROBE_UNEQUAL, cause, result.whole);
    }
    return result;
}

static expression parse_expression(parser *self, int above) {
    if (!starts_expression(peek(self)))
        return single(self, self->at);
    expression result = parse_unary(self);
    while (level_of(peek(self)) > above)
        result = parse_binary(self, result);
    return result;
}

/* Up to and with the word or bracket that closes it. */
static void parse_block(parser *self) {
    while (peek(self).kind != TOKEN_END && !accept(self, "end ) ] }")) {
        const size_t first = self->at;
        if (accept(self, "if elseif while until")) {
            add_probe(self, PROBE_CONDITION, first, parse_expression(self, 0).tail);
            if (token_is(self->slots[first].word, "if"))
                parse_block(self);
        } else if (accept(self, "do [")) {
            parse_block(self);
        } else if (starts_expression(peek(self))) {
            parse_expression(self, 0);
        } else {
            advance(self);
        }
    }
}

/* ---- Writing the copy ------------------------------------------------------------------------ */

static void write_slot(FILE *copy, const parser *self, const slot *each) {
    static const char *const variants[] = {[PROBE_JOINED] = "_joined",
                                           [PROBE_EQUAL] = "_equal",
                                           [PROBE_UNEQUAL] = "_unequal",
                                           [PROBE_DOT] = "_receiver"};
    for (size_t link = each->outermost; link; link = self->inner[link - 1]) {
        const char *variant = variants[self->result->probes[link - 1].kind];
        fprintf(copy, "billhook_probe%s(%zu,", variant ? variant : "", link - 1);
    }
    if (each->is_comma)
        fputc(',', copy);
    else
        fwrite(each->word.text, 1, each->word.length, copy);
    for (size_t i = 0; i < each->closing; i++)
        fputc(')', copy);
    fputc(' ', copy);
}

static bool write_copy(const parser *self) {
    size_t size;
    FILE *copy = open_memstream(&self->result->source, &size);
    if (!copy)
        return false;
    fputs("local function script(...) ", copy);
    for (const slot *each = self->slots; each->word.kind != TOKEN_END; each++)
        write_slot(copy, self, each);
    fprintf(copy, "end return (function(...) %s end)(script)", probes_lua);
    const bool written = !ferror(copy);
    return fclose(copy) == 0 && written;
}

bool probed_script_make(probed_script *result, const char *source) {
    size_t count = 1;
    for (token word = token_first(source); word.kind != TOKEN_END; word = token_after(word))
        count++;
    *result = (probed_script){.probes = calloc(2 * count, sizeof(probe))};
    parser self = {calloc(count, sizeof(slot)), 0, result, calloc(2 * count, sizeof(size_t))};
    bool made = result->probes && self.slots && self.inner;
    if (made) {
        for (size_t i = 0; i < count; i++)
            self.slots[i].word = i ? token_after(self.slots[i - 1].word) : token_first(source);
        parse_block(&self);
        made = write_copy(&self);
    }
    free(self.slots);
    free(self.inner);
    return made;
}

void probed_script_free(probed_script *script) {
    free(script->source);
    free(script->probes);
}
