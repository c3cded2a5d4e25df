#include "column/formula.h"

#include "column/stored.h"

/* Each level of a recipe may hold a block on the stack, so this also caps that at about 200 KiB. */
enum {
    MAX_OPERAND_COST = 24
};

typedef struct formula {
    bh_column column;
    union {
        double constant;
        bh_key key;
        bh_unary unary;
        bh_binary binary;
    };
    bh_column *operands[2];
    bh_mask *mask;
} formula;

static const formula *as_formula(const bh_column *column) {
    return (const formula *)column;
}

static void drop_formula(bh_column *column) {
    formula *self = (formula *)column;
    bh_column_release(self->operands[0]);
    bh_column_release(self->operands[1]);
    bh_mask_release(self->mask);
}

bool bh_column_is_costly(const bh_column *column) {
    return column->cost >= MAX_OPERAND_COST;
}

bh_column *bh_column_operand(bh_column *user, bh_column *operand) {
    bh_column *kept =
        bh_column_is_costly(operand) ? bh_column_store(operand) : bh_column_retain(operand);
    user->borrowed |= operand->borrowed;
    if (kept)
        user->cost += kept->cost + 1;
    return kept;
}

/* Puts a copy of `shape` on the heap, with references of its own. */
static bh_column *build(const bh_domain *domain, const bh_column_kind *kind, formula shape) {
    formula *self = bh_column_new(domain, kind, sizeof *self);
    if (!self)
        return NULL;
    shape.column = self->column;
    *self = shape;
    if (shape.mask)
        bh_mask_retain(shape.mask);
    bool complete = true;
    for (size_t i = 0; i < 2; i++)
        if (shape.operands[i]) {
            self->operands[i] = bh_column_operand(&self->column, shape.operands[i]);
            complete &= self->operands[i] != NULL;
        }
    if (complete)
        return &self->column;
    bh_column_release(&self->column);
    return NULL;
}

static void read_constant(const bh_column *column, size_t block, double *values) {
    (void)block;
    column->domain->kernels->broadcast(as_formula(column)->constant, values);
}

bh_column *bh_column_constant(const bh_domain *domain, double value) {
    static const bh_column_kind kind = {.read = read_constant};
    return build(domain, &kind, (formula){.constant = value});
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

static void read_uniform(const bh_column *column, size_t block, double *values) {
    const bh_key key = as_formula(column)->key;
    for (size_t i = 0; i < BH_BLOCK; i++)
        values[i] = bh_random_unit(key, block * BH_BLOCK + i);
}

bh_column *bh_column_uniform(const bh_domain *domain, bh_key key) {
    static const bh_column_kind kind = {.read = read_uniform};
    return build(domain, &kind, (formula){.key = key});
}

static void read_unary(const bh_column *column, size_t block, double *values) {
    const formula *self = as_formula(column);
    bh_column_read(self->operands[0], block, values);
    column->domain->kernels->unary(self->unary, values);
}

bh_column *bh_column_unary(bh_unary operation, bh_column *operand) {
    static const bh_column_kind kind = {.read = read_unary, .drop = drop_formula};
    return build(operand->domain, &kind, (formula){.unary = operation, .operands = {operand}});
}

static void read_binary(const bh_column *column, size_t block, double *values) {
    const formula *self = as_formula(column);
    BH_BLOCK_BUFFER(right);
    bh_column_read(self->operands[0], block, values);
    bh_column_read(self->operands[1], block, right);
    column->domain->kernels->binary(self->binary, values, right);
}

bh_column *bh_column_binary(bh_binary operation, bh_column *left, bh_column *right) {
    static const bh_column_kind kind = {.read = read_binary, .drop = drop_formula};
    return build(left->domain, &kind, (formula){.binary = operation, .operands = {left, right}});
}

static void read_side(const formula *self, size_t side, size_t block, double *values) {
    if (self->operands[side])
        bh_column_read(self->operands[side], block, values);
    else
        self->column.domain->kernels->broadcast(NAN, values);
}

static void read_where(const bh_column *column, size_t block, double *values) {
    const formula *self = as_formula(column);
    BH_BLOCK_BUFFER(outside);
    read_side(self, 0, block, values);
    read_side(self, 1, block, outside);
    column->domain->kernels->blend(bh_mask_block(self->mask, block), values, outside);
}

static void where_between(const bh_column *column, size_t block, double low, double high,
                          uint64_t *words) {
    const formula *self = as_formula(column);
    uint64_t sides[2][BH_BLOCK_WORDS] = {0};
    for (size_t side = 0; side < 2; side++)
        if (self->operands[side])
            bh_column_between(self->operands[side], block, low, high, sides[side]);
    const uint64_t *inside = bh_mask_block(self->mask, block);
    for (size_t i = 0; i < BH_BLOCK_WORDS; i++)
        words[i] = (sides[0][i] & inside[i]) | (sides[1][i] & ~inside[i]);
}

bh_column *bh_column_where(bh_mask *mask, bh_column *inside, bh_column *outside) {
    static const bh_column_kind kind = {read_where, drop_formula, where_between};
    if (inside && mask->count == mask->domain->length)
        return bh_column_retain(inside);
    return build(mask->domain, &kind, (formula){.operands = {inside, outside}, .mask = mask});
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
