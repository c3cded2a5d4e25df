/* Dynamic programming, one more part in each round. The best start of the last part never falls as
 * points are added, so divide and conquer does a round in O(n log n) (Gronlund, Larsen, Mathiasen,
 * Nielsen, Schneider and Song, "Fast Exact k-Means, k-Medians and Bregman Divergence Clustering in
 * 1D", 2017).
 *
 * The usual prefix sums of squares cancel to noise beside a far outlier. Here any run is instead
 * joined from two that are worked out beforehand, by adding positive terms alone. */
#include "column/partition.h"

#include <math.h>

/* A run of points that starts or ends at a pivot. */
typedef struct run {
    double weight;
    double cost;
    double reach; /* from its mean to the pivot */
} run;

/* Level l cuts the points into spans of 2^(l + 1), with a pivot at the middle one, and holds the
 * run from each point to its span's pivot. The highest bit in which two indexes differ names the
 * level where a pivot parts them. */
typedef struct run_table {
    run *runs; /* by level and point */
    size_t count;
} run_table;

static double joined_cost(run left, run right, double distance) {
    const double pull = left.weight * right.weight / (left.weight + right.weight);
    return left.cost + right.cost + pull * distance * distance;
}

/* A run that grows away from its pivot. */
typedef struct growth {
    run so_far;
    double lead; /* from its mean to its farthest point */
} growth;

static run grow(growth *state, double gap, double weight) {
    const run before = state->so_far;
    const double distance = state->lead + gap;
    const double total = before.weight + weight;
    state->so_far = (run){
        .weight = total,
        .cost = joined_cost(before, (run){.weight = weight}, distance),
        .reach = before.reach + distance * (weight / total),
    };
    state->lead = distance * (before.weight / total);
    return state->so_far;
}

static void fill_level(run *runs, const bh_point *points, size_t count, size_t half) {
    for (size_t pivot = half; pivot < count; pivot += 2 * half) {
        growth left = {0};
        for (size_t i = pivot; i > pivot - half; i--)
            runs[i - 1] = grow(&left, points[i].gap, points[i - 1].weight);
        growth right = {0};
        for (size_t i = pivot; i < pivot + half && i < count; i++)
            runs[i] = grow(&right, i == pivot ? 0 : points[i].gap, points[i].weight);
    }
}

static size_t top_bit(size_t bits) {
    return (size_t)(63 - __builtin_clzll(bits));
}

static double run_cost(run_table table, size_t first, size_t last) {
    if (first == last)
        return 0;
    const run *level = table.runs + top_bit(first ^ last) * table.count;
    return joined_cost(level[first], level[last], level[first].reach + level[last].reach);
}

/* Each array is indexed by the last point that is covered. */
typedef struct stage {
    run_table table;
    const double *before; /* the least cost with one part fewer */
    double *costs;
    uint32_t *starts; /* of the last part */
} stage;

/* Solves for the last points from `first` to before `end`, whose last parts are known to start
 * between `earliest` and `latest`. */
static void solve(const stage *round, size_t first, size_t end, size_t earliest, size_t latest) {
    while (first < end) {
        const size_t last = first + (end - first) / 2;
        const size_t limit = latest < last ? latest : last;
        double least = INFINITY;
        size_t best = earliest;
        for (size_t start = earliest; start <= limit; start++) {
            const double cost = round->before[start - 1] + run_cost(round->table, start, last);
            best = cost < least ? start : best;
            least = cost < least ? cost : least;
        }
        round->costs[last] = least;
        round->starts[last] = (uint32_t)best;
        solve(round, first, last, earliest, best);
        first = last + 1;
        earliest = best;
    }
}

bool bh_partition(bh_heap *heap, const bh_point *points, size_t count, size_t parts, double *cost,
                  size_t *starts) {
    const size_t levels = top_bit(count) + 1;
    const size_t row = starts ? count : 0; /* with no way back to trace, rounds share one row */
    const run_table table = {bh_alloc(heap, levels * count * sizeof(run)), count};
    double *costs = bh_alloc(heap, 2 * count * sizeof *costs);
    uint32_t *choices = bh_alloc(heap, ((parts - 1) * row + count) * sizeof *choices);
    const bool allocated = table.runs && costs && choices;
    if (allocated) {
        for (size_t level = 0; level < levels; level++)
            fill_level(table.runs + level * count, points, count, (size_t)1 << level);
        for (size_t last = 0; last < count; last++)
            costs[last] = run_cost(table, 0, last);
        for (size_t part = 1; part < parts; part++) {
            const stage round = {table, costs + (part - 1) % 2 * count, costs + part % 2 * count,
                                 choices + part * row};
            const size_t end = count - (parts - 1 - part); /* leaves a point for each later part */
            solve(&round, part == parts - 1 ? count - 1 : part, end, part, end - 1);
        }
        *cost = costs[(parts - 1) % 2 * count + count - 1];
        if (starts) {
            size_t end = count;
            for (size_t part = parts - 1; part > 0; part--)
                end = starts[part] = choices[part * row + end - 1];
            starts[0] = 0;
        }
    }
    bh_free(table.runs);
    bh_free(costs);
    bh_free(choices);
    return allocated;
}
