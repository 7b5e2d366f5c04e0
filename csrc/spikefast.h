/* The vector loops of spikefast: plain C with no Python, allocation or global state.
 *
 * Every loop works on SF_LANES replicates or vectors, one to a lane. The lane count is the
 * same for each instruction set, so all of them give the same replicates up to rounding.
 */
#ifndef SPIKEFAST_H
#define SPIKEFAST_H

#include <stddef.h>
#include <stdint.h>

#define SF_LANES 16

/* The AVX variants need gcc's or clang's means to target an instruction set and to detect it. */
#if defined(__x86_64__) && defined(__GNUC__)
#define SF_HAS_AVX_VARIANTS
#endif

typedef float sf_lanes[SF_LANES];

/* One xoshiro128++ generator in each lane. */
typedef struct {
    uint32_t state[4][SF_LANES];
} sf_stream;

/* Lanczos on Z'TZ. T has n_singles variances of their own, and groups that share one variance. */
typedef struct {
    int n_samples;
    int n_singles;
    int n_groups;
    int steps;                /* taken so far */
    const int *group_size;    /* in: [n_groups] */
    sf_lanes *group_variance; /* in: [n_groups] */
    sf_lanes *variance;       /* in: the singles, at most 1; then room for n_groups a step */
    sf_lanes *image;          /* work: as long as variance */
    sf_lanes *basis;          /* work: sf_basis_offset(steps + 1) rows */
    sf_lanes *diagonal;       /* out: [steps] */
    sf_lanes *off_diagonal;   /* out: [steps]; the last one scales the residuals */
    sf_lanes chi;             /* carried from one step to the next */
} sf_lanczos;

/* Basis vector j has n_singles + n_groups j rows, and the vectors lie end to end. */
static inline size_t sf_basis_offset(size_t n_singles, size_t n_groups, size_t j)
{
    return j * n_singles + n_groups * (j * (j - 1) / 2);
}

/* A gene's table has 2^SF_CELL_BITS cells to each doubling of x, from x = 2^SF_FIRST_OCTAVE to 32.
 */
#define SF_CELL_BITS 4
#define SF_FIRST_OCTAVE (-28)
#define SF_CELLS ((5 - SF_FIRST_OCTAVE) << SF_CELL_BITS)

/* One gene's fitted law. Counts are held less `base`, so that large ones keep their precision. */
typedef struct {
    int n_samples;
    int n_blocks;
    float base;
    float unit;            /* the law's standard deviation */
    const float *shares;   /* [n_samples]: 1/(n - i) */
    const float *lines;    /* [SF_CELLS] pairs: the count at the cell's start, and its rise */
    const int *block_ends; /* [n_blocks]: where each block of ranks ends */
    sf_lanes *nodes;       /* work: [2 n_blocks + 1] */
    sf_lanes *weights;     /* work: likewise */
} sf_gene;

/* Compressed sparse rows. Row i has the entries from starts[i] up to starts[i + 1]. */
typedef struct {
    int n_rows;
    const int64_t *starts;
    const int *columns;
    const float *values;
} sf_rows;

/* The loops, as built for one instruction set. */
typedef struct {
    const char *name;
    void (*bits)(sf_stream *, uint32_t *out);
    void (*exponentials)(sf_stream *, sf_lanes *out, int rows);
    void (*normals)(sf_stream *, sf_lanes *out, int rows);
    void (*chis)(sf_stream *, float *out, int degrees);
    void (*lanczos_start)(sf_lanczos *, sf_stream *);
    void (*lanczos_step)(sf_lanczos *, sf_stream *);
    int (*ritz_bracket)(const sf_lanczos *, int rank, float width, float tolerance, float *low,
                        float *high);
    void (*nb_draw)(const sf_gene *, sf_stream *, sf_lanes *counts);
    void (*nb_residuals)(const sf_gene *, sf_lanes *counts, sf_lanes *out, size_t stride);
    float (*median)(const float *values, int count);
    void (*add_squares)(const float *values, float centre, int count, float *total);
    void (*add_sparse_times)(const sf_rows *, sf_lanes *x, sf_lanes *out);
    void (*add_sparse_transposed_times)(const sf_rows *, sf_lanes *x, sf_lanes *out);
    void (*add_dense_moments)(const void *, ptrdiff_t stride, int is_single, ptrdiff_t height,
                              size_t width, const double *origin, double *sums);
    void (*add_dense_times)(const float *, size_t height, size_t width, sf_lanes *x, sf_lanes *out);
    void (*add_dense_transposed_times)(const float *, size_t, size_t, sf_lanes *x, sf_lanes *out);
} sf_variant;

/* The index-th variant that this processor runs, slowest first, or NULL past the last. */
const sf_variant *sf_supported_variant(int index);

/* Start the stream of one unit of work. */
void sf_seed(sf_stream *stream, uint64_t key, uint64_t unit);

#endif
