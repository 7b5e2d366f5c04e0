/* A sparse matrix times SF_LANES vectors at once: one vector instruction for each stored value. */
#ifndef SF_SPARSE_PRODUCT_H
#define SF_SPARSE_PRODUCT_H

#include "lanes.h"

/* out[i] += value x[column], over row i. Four sums, so that no addition waits for the last. */
static void add_sparse_times(const sf_rows *rows, sf_lanes *restrict x, sf_lanes *restrict out)
{
    const float *restrict values = rows->values;
    const int *restrict columns = rows->columns;
    for (int i = 0; i < rows->n_rows; i++) {
        const int64_t stop = rows->starts[i + 1];
        sf_lanes a = {0}, b = {0}, c = {0}, d = {0};
        int64_t k = rows->starts[i];
        for (; k + 3 < stop; k += 4) {
            const float *p = x[columns[k]], *q = x[columns[k + 1]];
            const float *r = x[columns[k + 2]], *s = x[columns[k + 3]];
            EACH_LANE(l) {
                a[l] += values[k] * p[l];
                b[l] += values[k + 1] * q[l];
                c[l] += values[k + 2] * r[l];
                d[l] += values[k + 3] * s[l];
            }
        }
        for (; k < stop; k++) {
            const float *p = x[columns[k]];
            EACH_LANE(l)
                a[l] += values[k] * p[l];
        }
        EACH_LANE(l)
            out[i][l] += (a[l] + b[l]) + (c[l] + d[l]);
    }
}

/* out[column] += value x[i], over every row i: the transpose's product, with no transposed copy. */
static void add_sparse_transposed_times(const sf_rows *rows, sf_lanes *restrict x,
                                        sf_lanes *restrict out)
{
    const float *restrict values = rows->values;
    const int *restrict columns = rows->columns;
    for (int i = 0; i < rows->n_rows; i++) {
        const int64_t stop = rows->starts[i + 1];
        sf_lanes own;
        EACH_LANE(l)
            own[l] = x[i][l];
        for (int64_t k = rows->starts[i]; k < stop; k++) {
            const float value = values[k];
            float *sum = out[columns[k]];
            EACH_LANE(l)
                sum[l] += value * own[l];
        }
    }
}

#endif
