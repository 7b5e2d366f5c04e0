/* A dense matrix times SF_LANES vectors at once. BLAS would first copy the matrix into panels,
 * which at this width takes as long as the product. */
#ifndef SF_DENSE_PRODUCT_H
#define SF_DENSE_PRODUCT_H

#include "lanes.h"

enum {
    DENSE_SUMS = 6,  /* with AVX2, twelve of the sixteen registers */
    DENSE_BAND = 72, /* rows that the transpose's product streams through side by side */
};

/* out[r] += the sum over k of a[r across + k along] x[k], for `count` values of r. */
SF_INLINE void add_strip(const float *restrict a, size_t across, size_t along, size_t length,
                         size_t count, sf_lanes *restrict x, sf_lanes *restrict out)
{
    sf_lanes sums[DENSE_SUMS] = {{0}};
    for (size_t k = 0; k < length; k++) {
        /* Rows are too many, or too short, for the hardware to see what comes next. */
        if (across == 1)
            SF_PREFETCH(a + k * along + 32, 3);
        else
            SF_PREFETCH(a + count * (across + k), 2);
#pragma GCC unroll 6
        for (size_t r = 0; r < count; r++) {
            const float value = a[r * across + k * along];
            EACH_LANE(l)
                sums[r][l] += value * x[k][l];
        }
    }
#pragma GCC unroll 6
    for (size_t r = 0; r < count; r++)
        EACH_LANE(l)
            out[r][l] += sums[r][l];
}

SF_INLINE void add_strips(const float *a, size_t count, size_t across, size_t along, size_t length,
                          sf_lanes *x, sf_lanes *out)
{
    size_t r = 0;
    for (; r + DENSE_SUMS <= count; r += DENSE_SUMS)
        add_strip(a + r * across, across, along, length, DENSE_SUMS, x, out + r);
    for (; r < count; r++)
        add_strip(a + r * across, across, along, length, 1, x, out + r);
}

static void add_dense_times(const float *a, size_t height, size_t width, sf_lanes *x, sf_lanes *out)
{
    add_strips(a, height, width, 1, width, x, out);
}

static void add_dense_transposed_times(const float *a, size_t height, size_t width, sf_lanes *x,
                                       sf_lanes *out)
{
    for (size_t i = 0; i < height; i += DENSE_BAND) {
        const size_t length = height - i < DENSE_BAND ? height - i : DENSE_BAND;
        add_strips(a + i * width, width, 1, width, length, x + i, out);
    }
}

#endif
