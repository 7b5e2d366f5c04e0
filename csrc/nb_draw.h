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
        __asm__("" : "+r"(cell)); /* keeps the loop scalar: the compilers' gathers are slower */
        __builtin_memcpy(starts + k, cell, sizeof(float));
        __builtin_memcpy(rises + k, cell + 1, sizeof(float));
    }
#pragma omp simd
    for (int k = 0; k < size; k++) {
        float y = starts[k] + rises[k] * values[k];
        float nearest = (y + 0x1p23f) - 0x1p23f;
        values[k] = nearest - bits_float(float_bits(1.0f) & -(uint32_t)(nearest > y));
    }
}

static void nb_draw(const sf_gene *gene, sf_stream *restrict stream, sf_lanes *restrict counts)
{
    const int n = gene->n_samples;
    sf_lanes x;
    EACH_LANE(l) x[l] = bits_float(FIRST_BITS);
    for (int start = 0; start < n; start += CHUNK_ROWS) {
        const int end = n - start < CHUNK_ROWS ? n : start + CHUNK_ROWS;
        for (int i = start; i < end; i++)
            EACH_LANE(l) counts[i][l] = next_uniform(stream, l);
        for (int i = start; i < end; i++) {
            const float share = gene->shares[i];
            EACH_LANE(l) {
                x[l] -= share * log_float(counts[i][l]);
                counts[i][l] = x[l];
            }
        }
        look_up(gene->lines, (float *)(counts + start), (end - start) * SF_LANES);
    }
}

#endif
