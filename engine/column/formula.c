#include "column/formula.h"

#include <string.h>

#include "column/program.h"
#include "column/stored.h"

/* Each level of a recipe may hold a block on the stack, so this also caps that at about 200 KiB. */
enum {
    MAX_OPERAND_COST = 24
};
_Static_assert(2 * MAX_OPERAND_COST + 1 <= BH_MAX_STEPS, "each read in a recipe may be a step");

typedef enum form {
    CONSTANT,
    UNARY,
    BINARY,
    WHERE
} form;

typedef struct definition {
    form form;
    union {
        double constant;
        bh_unary unary;
        bh_binary binary;
    };
    bh_column *operands[2];
    bh_mask *mask;
} definition;

typedef struct formula {
    bh_column column;
    definition is;
    bh_program program; /* has no steps if the result is a constant */
    bh_term result;
    bh_step steps[];
} formula;

static const formula *as_formula(const bh_column *column) {
    return (const formula *)column;
}

static void release_parts(definition is) {
    bh_column_release(is.operands[0]);
    bh_column_release(is.operands[1]);
    bh_mask_release(is.mask);
}

static void drop_formula(bh_column *column) {
    release_parts(as_formula(column)->is);
}

static void read_formula(const bh_column *column, size_t block, double *values) {
    const formula *self = as_formula(column);
    if (self->result.step == BH_CONSTANT)
        column->domain->kernels->broadcast(self->result.constant, values);
    else
        bh_program_run(&self->program, column->domain->kernels, block, values);
}

bool bh_column_is_costly(const bh_column *column) {
    return column->cost >= MAX_OPERAND_COST;
}

bool bh_column_has_exp_or_log(const bh_column *column) {
    if (column->kind->read != read_formula)
        return false;
    const definition *is = &as_formula(column)->is;
    return (is->form == UNARY && (is->unary == BH_EXP || is->unary == BH_LOG)) ||
           (is->operands[0] && bh_column_has_exp_or_log(is->operands[0])) ||
           (is->operands[1] && bh_column_has_exp_or_log(is->operands[1]));
}

bh_column *bh_column_operand(bh_column *user, bh_column *operand) {
    bh_column *kept =
        bh_column_is_costly(operand) ? bh_column_store(operand) : bh_column_retain(operand);
    user->borrowed |= operand->borrowed;
    if (kept)
        user->cost += kept->cost + 1;
    return kept;
}

static bh_term compile(bh_program *program, const definition *is) {
    bh_term terms[2];
    for (size_t i = 0; i < 2; i++) {
        const bh_column *operand = is->operands[i];
        if (!operand)
            terms[i] = bh_constant_term(NAN);
        else if (operand->kind->read == read_formula)
            terms[i] = compile(program, &as_formula(operand)->is);
        else
            terms[i] = bh_program_read(program, operand);
    }
    switch (is->form) {
    case UNARY:
        return bh_program_unary(program, is->unary, terms[0]);
    case BINARY:
        return bh_program_binary(program, is->binary, terms[0], terms[1]);
    case WHERE:
        return bh_program_where(program, is->mask, terms[0], terms[1]);
    default:
        return bh_constant_term(is->constant);
    }
}

/* Takes over the definition's references, unless memory runs out. */
static bh_column *allocate(bh_column head, definition is) {
    bh_step steps[BH_MAX_STEPS];
    bh_program program = {.steps = steps};
    const bh_term result = compile(&program, &is);
    bh_program_finish(&program);

    const size_t bytes = (size_t)program.length * sizeof *steps;
    formula *self = bh_alloc(head.domain->heap, sizeof *self + bytes);
    if (!self)
        return NULL;
    *self = (formula){head, is, program, result};
    self->program.steps = memcpy(self->steps, steps, bytes);
    return &self->column;
}

static bh_column *build(const bh_domain *domain, const bh_column_kind *kind, definition is) {
    bh_column head = {.domain = domain, .kind = kind, .references = 1};
    if (is.mask)
        bh_mask_retain(is.mask);
    bool complete = true;
    for (size_t i = 0; i < 2; i++)
        if (is.operands[i]) {
            is.operands[i] = bh_column_operand(&head, is.operands[i]);
            complete &= is.operands[i] != NULL;
        }
    bh_column *column = complete ? allocate(head, is) : NULL;
    if (!column)
        release_parts(is);
    return column;
}

static const bh_column_kind formula_kind = {.read = read_formula, .drop = drop_formula};

bh_column *bh_column_constant(const bh_domain *domain, double value) {
    return build(domain, &formula_kind, (definition){CONSTANT, .constant = value});
}

static void read_ids(const bh_column *column, size_t block, double *values) {
    (void)column;
    const double first = (double)(block * BH_BLOCK);
    for (int i = 0; i < BH_BLOCK; i++)
        values[i] = first + i;
}

bh_column *bh_column_ids(const bh_domain *domain) {
    static const bh_column_kind kind = {.read = read_ids};
    return bh_column_new(domain, &kind, sizeof(bh_column));
}

typedef struct uniform {
    bh_column column;
    bh_key key;
} uniform;

static void read_uniform(const bh_column *column, size_t block, double *values) {
    column->domain->kernels->uniform(((const uniform *)column)->key, block * BH_BLOCK, values);
}

bh_column *bh_column_uniform(const bh_domain *domain, bh_key key) {
    static const bh_column_kind kind = {.read = read_uniform};
    uniform *self = bh_column_new(domain, &kind, sizeof *self);
    if (self)
        self->key = key;
    return (bh_column *)self;
}

bh_column *bh_column_unary(bh_unary operation, bh_column *operand) {
    return build(operand->domain, &formula_kind,
                 (definition){UNARY, .unary = operation, .operands = {operand}});
}

static bool is_quick_exponent(const bh_column *column) {
    if (column->kind->read != read_formula || as_formula(column)->result.step != BH_CONSTANT)
        return false;
    const double exponent = as_formula(column)->result.constant;
    return exponent == 2 || exponent == 1 || exponent == 0.5 || exponent == 0 || exponent == -1;
}

bh_column *bh_column_binary(bh_binary operation, bh_column *left, bh_column *right) {
    bh_column *column = build(left->domain, &formula_kind,
                              (definition){BINARY, .binary = operation, .operands = {left, right}});
    /* Any other power takes five times as long to work out as to store and read back. */
    if (column && !column->borrowed && operation == BH_POWER && !is_quick_exponent(right))
        column->cost += MAX_OPERAND_COST;
    return column;
}

static void where_between(const bh_column *column, size_t block, double low, double high,
                          uint64_t *words) {
    const definition *self = &as_formula(column)->is;
    uint64_t sides[2][BH_BLOCK_WORDS] = {0};
    for (size_t side = 0; side < 2; side++)
        if (self->operands[side])
            bh_column_between(self->operands[side], block, low, high, sides[side]);
    const uint64_t *inside = bh_mask_block(self->mask, block);
    for (size_t i = 0; i < BH_BLOCK_WORDS; i++)
        words[i] = (sides[0][i] & inside[i]) | (sides[1][i] & ~inside[i]);
}

bh_column *bh_column_where(bh_mask *mask, bh_column *inside, bh_column *outside) {
    static const bh_column_kind kind = {read_formula, drop_formula, where_between};
    if (inside && mask->count == mask->domain->length)
        return bh_column_retain(inside);
    return build(mask->domain, &kind,
                 (definition){WHERE, .operands = {inside, outside}, .mask = mask});
}

typedef struct comparing {
    bh_comparison comparison;
    const bh_column *left;
    const bh_column *right;
    const double *constant; /* a block of one value, in place of `right` */
} comparing;

static void fill_comparison(const void *job, size_t block, uint64_t *words) {
    const comparing *compare = job;
    BH_BLOCK_BUFFER(left);
    BH_BLOCK_BUFFER(right);
    bh_column_read(compare->left, block, left);
    if (compare->right)
        bh_column_read(compare->right, block, right);
    compare->left->domain->kernels->compare(compare->comparison, left,
                                            compare->right ? right : compare->constant, words);
}

bh_mask *bh_column_compare(bh_comparison comparison, const bh_column *left,
                           const bh_column *right) {
    return bh_mask_build(left->domain, fill_comparison,
                         &(comparing){comparison, left, right, NULL});
}

typedef struct ranging {
    const bh_column *column;
    double low;
    double high;
} ranging;

static void fill_range(const void *job, size_t block, uint64_t *words) {
    const ranging *range = job;
    bh_column_between(range->column, block, range->low, range->high, words);
}

/* The next double on the way to an infinity; NaN if there is none. */
static double next_toward(double value, double infinity) {
    return value == infinity ? NAN : nextafter(value, infinity);
}

bh_mask *bh_column_compare_to(bh_comparison comparison, const bh_column *left, double right) {
    if (comparison == BH_NE) {
        BH_BLOCK_BUFFER(constant);
        left->domain->kernels->broadcast(right, constant);
        return bh_mask_build(left->domain, fill_comparison,
                             &(comparing){comparison, left, NULL, constant});
    }
    const ranging ranges[] = {
        [BH_LT] = {left, -INFINITY, next_toward(right, -INFINITY)},
        [BH_LE] = {left, -INFINITY, right},
        [BH_GT] = {left, next_toward(right, INFINITY), INFINITY},
        [BH_GE] = {left, right, INFINITY},
        [BH_EQ] = {left, right, right},
    };
    return bh_mask_build(left->domain, fill_range, &ranges[comparison]);
}

bh_mask *bh_column_present(const bh_column *column) {
    return bh_column_compare_to(BH_LE, column, INFINITY);
}
