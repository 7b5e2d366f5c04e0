/* The first pass over a dense block: sums down its columns, of the values that are not zero. */
#ifndef SF_MOMENTS_H
#define SF_MOMENTS_H

#include "lanes.h"

enum { MOMENT_ROWS = 4 }; /* that share one load and store of the sums */

SF_INLINE void add_moment_rows(const char *values, ptrdiff_t stride, int is_single, int count,
                               size_t width, const double *origin, double *sums)
{
#pragma omp simd
    for (size_t j = 0; j < width; j++) {
        double steps = 0, squares = 0, sizes = 0, n_filled = 0;
#pragma GCC unroll 4
        for (int r = 0; r < count; r++) {
            const void *row = values + r * stride;
            const double value = is_single ? ((const float *)row)[j] : ((const double *)row)[j];
            const double is_filled = value != 0 ? 1.0 : 0.0;
            const double step = (value - origin[j]) * is_filled;
            steps += step;
            squares += step * step;
            sizes += fabs(step);
            n_filled += is_filled;
        }
        sums[j] += steps;
        sums[width + j] += squares;
        sums[2 * width + j] += sizes;
        sums[3 * width + j] += n_filled;
    }
}

SF_INLINE void add_moment_block(const char *values, ptrdiff_t stride, int is_single,
                                ptrdiff_t height, size_t width, const double *origin, double *sums)
{
    ptrdiff_t i = 0;
    for (; i + MOMENT_ROWS <= height; i += MOMENT_ROWS)
        add_moment_rows(values + i * stride, stride, is_single, MOMENT_ROWS, width, origin, sums);
    for (; i < height; i++)
        add_moment_rows(values + i * stride, stride, is_single, 1, width, origin, sums);
}

/* Rows of floats or doubles lie `stride` bytes apart. The sums are four rows of `width`: of
 * value - origin, of its square, of its size, and of 1. */
static void add_dense_moments(const void *values, ptrdiff_t stride, int is_single, ptrdiff_t height,
                              size_t width, const double *origin, double *sums)
{
    if (is_single)
        add_moment_block(values, stride, 1, height, width, origin, sums);
    else
        add_moment_block(values, stride, 0, height, width, origin, sums);
}

#endif
