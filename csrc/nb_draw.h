/* Sorted negative-binomial samples, with no sort.
 *
 * x = -log(1 - F(y)) is exponential, and sorted exponentials are running sums of scaled ones (Renyi
 * 1953). The leading bits of x pick a cell of the gene's table, which holds a line from x to y.
 */
#ifndef SF_NB_DRAW_H
#define SF_NB_DRAW_H

#include "random.h"

#define CELL_SHIFT (23 - SF_CELL_BITS)
#define FIRST_BITS ((uint32_t)(127 + SF_FIRST_OCTAVE) << 23)
#define CHUNK_ROWS 32
#define FINE_SPACINGS 4

/* Replace each x by its count. The scalar look-ups stand apart, so that the rest is vectorised. */
SF_INLINE void look_up(const float *restrict lines, float *restrict values, int size)
{
    const uint32_t last_place = ((uint32_t)SF_CELLS << CELL_SHIFT) - 1;
    uint32_t cells[CHUNK_ROWS * SF_LANES];
    float starts[CHUNK_ROWS * SF_LANES], rises[CHUNK_ROWS * SF_LANES];
#pragma omp simd
    for (int k = 0; k < size; k++) {
        uint32_t place = float_bits(values[k]) - FIRST_BITS;
        place = place < last_place ? place : last_place;
        cells[k] = place >> CELL_SHIFT;
        values[k] = (float)(int32_t)(place & ((1u << CELL_SHIFT) - 1)) * (1.0f / (1 << CELL_SHIFT));
    }
#pragma GCC unroll 8
    for (int k = 0; k < size; k++) {
        const float *cell = lines + 2 * (size_t)cells[k];
        SF_KEEP_SCALAR(cell); /* the compilers' gathers are slower */
        memcpy(starts + k, cell, sizeof(float));
        memcpy(rises + k, cell + 1, sizeof(float));
    }
#pragma omp simd
    for (int k = 0; k < size; k++) {
        float y = starts[k] + rises[k] * values[k];
        float nearest = (y + 0x1p23f) - 0x1p23f;
        values[k] = nearest - bits_float(float_bits(1.0f) & -(uint32_t)(nearest > y));
    }
}

/* -log u for u in (0, 1], as a spacing needs it: within 2e-5, by a least-squares quintic. */
SF_INLINE float spacing(float u)
{
    float e = mantissa(u) - 1.0f;
    float fitted =
        0.9998798f + e * (-0.4993439f + e * (0.3384127f + e * (-0.2720359f + e * 0.1680138f)));
    return exponent(u) * -0.69314718f - e * fitted;
}

static void nb_draw(const sf_gene *gene, sf_stream *restrict stream, sf_lanes *restrict counts)
{
    const int n = gene->n_samples;
    sf_lanes x;
    EACH_LANE(l)
        x[l] = bits_float(FIRST_BITS);
    for (int start = 0; start < n; start += CHUNK_ROWS) {
        const int end = n - start < CHUNK_ROWS ? n : start + CHUNK_ROWS;
        int i = start;
        /* Sixteen bits make a spacing, but for the last few, which set the largest counts. */
        for (; i + 1 < end && i + FINE_SPACINGS < n; i += 2) {
            EACH_LANE(l) {
                uint32_t word = next_bits(stream, l);
                counts[i][l] = (float)(int32_t)(word >> 16) * 0x1p-16f + 0x1p-17f;
                counts[i + 1][l] = (float)(int32_t)(word & 0xffff) * 0x1p-16f + 0x1p-17f;
            }
        }
        for (; i < end; i++)
            EACH_LANE(l)
                counts[i][l] = next_uniform(stream, l);
        for (i = start; i < end; i++) {
            const float share = gene->shares[i];
            EACH_LANE(l) {
                x[l] += share * spacing(counts[i][l]);
                counts[i][l] = x[l];
            }
        }
        look_up(gene->lines, (float *)(counts + start), (end - start) * SF_LANES);
    }
}

#endif
