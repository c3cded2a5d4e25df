/* Columns that are computed sample by sample from others. Missing values pass through. */
#ifndef BH_COLUMN_FORMULA_H
#define BH_COLUMN_FORMULA_H

#include "column/column.h"
#include "column/kernels.h"
#include "column/mask.h"

bh_column *bh_column_constant(const bh_domain *domain, double value);
bh_column *bh_column_ids(const bh_domain *domain);
bh_column *bh_column_uniform(const bh_domain *domain, bh_key key); /* in [0, 1) */

bh_column *bh_column_unary(bh_unary operation, bh_column *operand);
bh_column *bh_column_binary(bh_binary operation, bh_column *left, bh_column *right);

/* `inside` for the mask's members and `outside` for the rest. NULL stands for missing, so this
 * also restricts a column to a mask, which is why no reduction takes a mask of its own. */
bh_column *bh_column_where(bh_mask *mask, bh_column *inside, bh_column *outside);

/* A column of a kind defined elsewhere needs this for each column that it reads from: a reference
 * to `operand`, or to a stored copy if reading it is getting costly. That bounds the time and the
 * stack that a read takes, however long a script's chain of operations. Adds to `user`'s cost. */
bh_column *bh_column_operand(bh_column *user, bh_column *operand);
bool bh_column_is_costly(const bh_column *column);
bool bh_column_has_exp_or_log(const bh_column *column);

/* The samples for which the comparison holds. It never does for a missing value. */
bh_mask *bh_column_compare(bh_comparison comparison, const bh_column *left, const bh_column *right);
bh_mask *bh_column_compare_to(bh_comparison comparison, const bh_column *left, double right);
bh_mask *bh_column_present(const bh_column *column);

#endif
