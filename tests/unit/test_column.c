/* Stored columns, formulas and summaries. */
#include <stdlib.h>

#include "column/column.h"
#include "column/formula.h"
#include "column/operations.h"
#include "column/stored.h"
#include "support/check.h"
#include "support/specimen.h"

enum {
    SAMPLES = 2500,
    SEVERAL_SLICES = 140000
};

/* Takes over the column. */
static void assert_holds(bh_column *column, const double *expected) {
    double *values = specimen_read(column);
    for (size_t id = 0; id < column->domain->blocks * BH_BLOCK; id++)
        assert_same(values[id], id < column->domain->length ? expected[id] : NAN);
    free(values);
    bh_column_release(column);
}

/* ---- Stored columns -------------------------------------------------------------------------- */

TEST(a_copy_is_exact) {
    for (specimen_shape shape = 0; shape < SHAPE_COUNT; shape++) {
        specimen *subject = specimen_new(shape, SAMPLES, 1);
        assert_holds(&bh_column_copy(subject->column)->column, subject->values);
        specimen_free(subject);
    }
}

TEST(a_copy_takes_the_narrowest_type_wherever_the_widest_value_is) {
    const struct {
        double value;
        bh_storage storage;
    } cases[] = {
        {NAN, BH_STORAGE_U8},         {254, BH_STORAGE_U8},         {255, BH_STORAGE_U32},
        {0x1p24 + 1, BH_STORAGE_U32}, {0x1p32 - 2, BH_STORAGE_U32}, {0x1p32 - 1, BH_STORAGE_F64},
        {0x1p32, BH_STORAGE_F32},     {-1, BH_STORAGE_F32},         {0.5, BH_STORAGE_F32},
        {INFINITY, BH_STORAGE_F32},   {0.1, BH_STORAGE_F64},        {1e39, BH_STORAGE_F64},
    };
    specimen *subject = specimen_new(SHAPE_FEW_VALUES, SEVERAL_SLICES, 1);
    specimen_run_on(subject, 2, false);
    for (size_t i = 0; i < LENGTH(cases); i++)
        for (size_t id = 0; id < SEVERAL_SLICES; id += SEVERAL_SLICES - 1) {
            subject->values[id] = cases[i].value;
            bh_stored *copy = bh_column_copy(subject->column);
            assert_int_equal(copy->storage, cases[i].storage);
            assert_holds(&copy->column, subject->values);
            subject->values[id] = 0;
        }
    specimen_free(subject);
}

TEST(an_array_is_not_stored_again) {
    specimen *subject = specimen_new(SHAPE_UNIFORM, SAMPLES, 1);
    assert_null(bh_as_stored(subject->column));
    bh_column *once = bh_column_store(subject->column);
    bh_column *twice = bh_column_store(once);
    assert_non_null(bh_as_stored(once));
    assert_ptr_equal(twice, once);
    bh_column_release(once);
    assert_holds(twice, subject->values);
    specimen_free(subject);
}

TEST(rounding_gives_the_nearest_float) {
    specimen *subject = specimen_of((const double[]){0.1, 0x1p24 + 1, 1e39, 1e-50, NAN}, 5);
    assert_holds(&bh_column_round(subject->column)->column,
                 (const double[]){0.1F, 0x1p24, INFINITY, 0, NAN});
    specimen_free(subject);
}

/* ---- Formulas -------------------------------------------------------------------------------- */

/* Takes over `left`. Gives NULL if that is NULL, or if memory runs out. */
static bh_column *extend(bh_column *left, bh_binary operation, bh_column *right) {
    bh_column *result = left ? bh_column_binary(operation, left, right) : NULL;
    bh_column_release(left);
    return result;
}

TEST(a_long_chain_is_exact_and_takes_bounded_memory) {
    specimen *subject = specimen_new(SHAPE_HOLES, SAMPLES, 1);
    bh_column *chain = bh_column_ids(&subject->domain);
    double expected[SAMPLES];
    for (size_t id = 0; id < SAMPLES; id++)
        expected[id] = (double)id;
    for (int link = 0; link < 3000; link++) {
        chain = extend(chain, link % 2 ? BH_ADD : BH_MULTIPLY, subject->column);
        for (size_t id = 0; id < SAMPLES; id++)
            expected[id] =
                link % 2 ? expected[id] + subject->values[id] : expected[id] * subject->values[id];
    }
    assert_holds(chain, expected);
    assert_true(subject->heap.peak_bytes < 4 * sizeof expected);
    specimen_free(subject);
}

/* Read naively, this would take 2^500 steps. */
TEST(a_formula_that_uses_its_operand_twice_stays_cheap) {
    specimen *subject = specimen_of((const double[]){1, -3, NAN}, 3);
    bh_column *chain = bh_column_retain(subject->column);
    for (int link = 0; link < 500; link++)
        chain = extend(chain, BH_ADD, chain);
    assert_holds(chain, (const double[]){0x1p500, -0x3p500, NAN});
    specimen_free(subject);
}

TEST(a_power_is_worth_storing_unless_it_is_quick) {
    specimen *subject = specimen_new(SHAPE_HOLES, SAMPLES, 1);
    const double exponents[] = {0.75, 3, 2, 0.5, -1};
    for (size_t i = 0; i < 5; i++) {
        bh_column *exponent = bh_column_constant(&subject->domain, exponents[i]);
        bh_column *power = bh_column_binary(BH_POWER, subject->column, exponent);
        assert_int_equal(bh_column_is_costly(power), i < 2);
        bh_column_release(power);
        bh_column_release(exponent);
    }
    specimen_free(subject);
}

TEST(a_logarithm_is_found_within_a_formula_until_that_is_stored) {
    specimen *subject = specimen_new(SHAPE_HOLES, SAMPLES, 1);
    bh_column *sum = extend(bh_column_unary(BH_LOG, subject->column), BH_ADD, subject->column);
    bh_column *stored = bh_column_store(sum);
    assert_true(bh_column_has_exp_or_log(sum));
    assert_false(bh_column_has_exp_or_log(stored));
    bh_column_release(stored);
    bh_column_release(sum);
    specimen_free(subject);
}

/* Each new column combines earlier ones at random, so that parts are shared in every way. */
TEST(random_formulas_give_what_their_operations_give_one_by_one) {
    enum {
        COLUMNS = 14,
        IDS = 70
    };
    specimen *subject = specimen_new(SHAPE_HOLES, IDS, 1);
    const bh_domain *domain = &subject->domain;
    bh_mask *present = bh_column_present(subject->column);
    for (bh_key key = 0; key < 300; key++) {
        bh_column *columns[COLUMNS] = {bh_column_retain(subject->column),
                                       bh_column_uniform(domain, key),
                                       bh_column_constant(domain, 0.3)};
        double expected[COLUMNS][IDS];
        for (size_t id = 0; id < IDS; id++) {
            expected[0][id] = subject->values[id];
            expected[1][id] = bh_random_unit(key, id);
            expected[2][id] = 0.3;
        }
        for (size_t i = 3; i < COLUMNS; i++) {
            const size_t a = bh_random_below(key, 3 * i, i);
            const size_t b = bh_random_below(key, 3 * i + 1, i);
            const size_t choice = bh_random_below(key, 3 * i + 2, 5);
            const bh_binary operation =
                (bh_binary[]){BH_SUBTRACT, BH_MULTIPLY, BH_FILL}[choice % 3];
            columns[i] = choice == 3   ? bh_column_unary(BH_NEGATE, columns[a])
                         : choice == 4 ? bh_column_where(present, columns[a], columns[b])
                                       : bh_column_binary(operation, columns[a], columns[b]);
            for (size_t id = 0; id < IDS; id++)
                expected[i][id] =
                    choice == 3   ? -expected[a][id]
                    : choice == 4 ? expected[bh_mask_has(present, id) ? a : b][id]
                                  : bh_apply_binary(operation, expected[a][id], expected[b][id]);
        }
        for (size_t i = 0; i < COLUMNS; i++)
            assert_holds(columns[i], expected[i]);
    }
    bh_mask_release(present);
    specimen_free(subject);
}

static bool try_chain(specimen *subject) {
    bh_column *chain = bh_column_constant(&subject->domain, 1);
    for (int link = 0; link < 30; link++)
        chain = extend(chain, BH_ADD, subject->column);
    const bool succeeded = chain != NULL;
    bh_column_release(chain);
    return succeeded;
}

TEST(running_out_of_memory_leaks_nothing) {
    specimen *subject = specimen_new(SHAPE_HOLES, SAMPLES, 1);
    specimen_starve(subject, try_chain);
    specimen_free(subject);
}

/* ---- Summaries ------------------------------------------------------------------------------- */

static bh_summary summary_on(specimen *subject, int threads, bool scalar_only) {
    specimen_run_on(subject, threads, scalar_only);
    return bh_column_summarize(subject->column);
}

TEST(a_summary_is_accurate_and_the_same_on_any_machine) {
    const specimen_shape shapes[] = {SHAPE_LOSSES, SHAPE_OFFSET, SHAPE_SIGNED, SHAPE_CONSTANT};
    for (size_t i = 0; i < LENGTH(shapes); i++) {
        specimen *subject = specimen_new(shapes[i], SEVERAL_SLICES, 1);
        subject->values[7] = NAN;
        long double sum = 0;
        double min = INFINITY;
        double max = -INFINITY;
        for (size_t id = 0; id < SEVERAL_SLICES; id++) {
            sum += id == 7 ? 0 : subject->values[id];
            min = fmin(min, subject->values[id]);
            max = fmax(max, subject->values[id]);
        }
        const bh_summary summary = summary_on(subject, 1, true);
        assert_int_equal(summary.count, SEVERAL_SLICES - 1);
        assert_same(summary.min, min);
        assert_same(summary.max, max);
        assert_near(summary.sum, (double)sum, 1e-14 * max * SEVERAL_SLICES);
        assert_near(summary.mean, (double)(sum / summary.count), 1e-14 * max);
        assert_true(min <= summary.mean && summary.mean <= max);
        const bh_summary again = summary_on(subject, 7, false);
        assert_memory_equal(&again, &summary, sizeof summary);
        specimen_free(subject);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_copy_is_exact),
        cmocka_unit_test(a_copy_takes_the_narrowest_type_wherever_the_widest_value_is),
        cmocka_unit_test(an_array_is_not_stored_again),
        cmocka_unit_test(rounding_gives_the_nearest_float),
        cmocka_unit_test(a_long_chain_is_exact_and_takes_bounded_memory),
        cmocka_unit_test(a_formula_that_uses_its_operand_twice_stays_cheap),
        cmocka_unit_test(a_power_is_worth_storing_unless_it_is_quick),
        cmocka_unit_test(a_logarithm_is_found_within_a_formula_until_that_is_stored),
        cmocka_unit_test(random_formulas_give_what_their_operations_give_one_by_one),
        cmocka_unit_test(running_out_of_memory_leaks_nothing),
        cmocka_unit_test(a_summary_is_accurate_and_the_same_on_any_machine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
