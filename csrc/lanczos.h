/* Lanczos on Z'TZ that draws only what each step reveals of the Gaussian matrix Z.
 *
 * With v_j the Lanczos vectors and u_0, u_1, ... an orthonormal basis in feature space, step j is
 *
 *     z   = Z v_j = (a fresh normal vector, less its part along u_0 .. u_(j-1)) + c u_(j-1)
 *     a_j = z'Tz;   w = Tz, less its part along u_0 .. u_(j-1);   u_j = w/|w|
 *     c   ~ chi(n - j);   b_j = |w| c
 *
 * T is a multiple of the identity within a group, so j steps reach only j of its directions. A
 * group therefore adds one row a step, which holds the length of the normal vector in all its
 * unseen ones. docs/internals/kernels.md has the derivation.
 */
#ifndef SF_LANCZOS_H
#define SF_LANCZOS_H

#include "random.h"

SF_INLINE int basis_rows(const sf_lanczos *run, int j)
{
    return run->n_singles + run->n_groups * j;
}

SF_INLINE sf_lanes *basis_vector(const sf_lanczos *run, int j)
{
    return run->basis + sf_basis_offset((size_t)run->n_singles, (size_t)run->n_groups, (size_t)j);
}

/* Four rows at a time, so that the additions need not wait for each other. */
SF_INLINE void dot(float *restrict out, sf_lanes *x, sf_lanes *y, int rows)
{
    sf_lanes sum = {0};
    int i = 0;
    for (; i + 3 < rows; i += 4)
        EACH_LANE(l)
            sum[l] += (x[i][l] * y[i][l] + x[i + 1][l] * y[i + 1][l])
                      + (x[i + 2][l] * y[i + 2][l] + x[i + 3][l] * y[i + 3][l]);
    for (; i < rows; i++)
        EACH_LANE(l)
            sum[l] += x[i][l] * y[i][l];
    EACH_LANE(l)
        out[l] = sum[l];
}

SF_INLINE void subtract_multiple(sf_lanes *restrict x, const float *restrict factor, sf_lanes *y,
                                 int rows)
{
    for (int i = 0; i < rows; i++)
        EACH_LANE(l)
            x[i][l] -= factor[l] * y[i][l];
}

/* x -= factor y, and the new x's overlap with the next vector, which is no longer than y. */
SF_INLINE void subtract_and_dot(sf_lanes *restrict x, float *restrict factor, sf_lanes *y, int rows,
                                sf_lanes *next, int next_rows)
{
    sf_lanes even = {0}, odd = {0};
    int i = 0;
    for (; i + 1 < next_rows; i += 2) {
        EACH_LANE(l) {
            x[i][l] -= factor[l] * y[i][l];
            x[i + 1][l] -= factor[l] * y[i + 1][l];
            even[l] += x[i][l] * next[i][l];
            odd[l] += x[i + 1][l] * next[i + 1][l];
        }
    }
    subtract_multiple(x + i, factor, y + i, rows - i);
    if (i < next_rows)
        EACH_LANE(l)
            even[l] += x[i][l] * next[i][l];
    EACH_LANE(l)
        factor[l] = even[l] + odd[l];
}

/* Modified Gram-Schmidt against u_last .. u_0. The newest vectors hold the large parts, and taking
 * those off first keeps rounding errors from growing step by step. */
static void orthogonalise(const sf_lanczos *run, sf_lanes *restrict x, int last)
{
    sf_lanes overlap;
    dot(overlap, basis_vector(run, last), x, basis_rows(run, last));
    for (int j = last; j > 0; j--)
        subtract_and_dot(x, overlap, basis_vector(run, j), basis_rows(run, j),
                         basis_vector(run, j - 1), basis_rows(run, j - 1));
    subtract_multiple(x, overlap, run->basis, run->n_singles);
}

/* Scale x to length 1 and give its old length. If its square is not over `rounding`, both become 0.
 */
static void normalise(sf_lanes *restrict x, int rows, const float *rounding, float *restrict length)
{
    sf_lanes square, inverse;
    dot(square, x, x, rows);
    EACH_LANE(l) {
        int kept = square[l] > rounding[l];
        float root = sqrtf(kept ? square[l] : 1.0f);
        length[l] = kept ? root : 0.0f;
        inverse[l] = kept ? 1.0f / root : 0.0f;
    }
    for (int i = 0; i < rows; i++)
        EACH_LANE(l)
            x[i][l] *= inverse[l];
}

/* v_1 is along Z'u_0. A u_0 that favours the large variances starts near the leading eigenvectors.
 */
static void lanczos_start(sf_lanczos *run, sf_stream *stream)
{
    sf_lanes zero = {0}, length;
    for (int i = 0; i < run->n_singles; i++)
        EACH_LANE(l)
            run->basis[i][l] = run->variance[i][l] * run->variance[i][l];
    normalise(run->basis, run->n_singles, zero, length);
    chis(stream, run->chi, run->n_samples);
    run->steps = 0;
}

/* For white noise u_j is the j-th axis, which leaves Dumitriu and Edelman's bidiagonal model. */
static void bidiagonal_step(sf_lanczos *run, sf_stream *stream, int j, float *a, float *length)
{
    const float *t = run->group_variance[0], seen = j > 1;
    sf_lanes fresh;
    chis(stream, fresh, run->group_size[0] - (j - 1));
    EACH_LANE(l) {
        a[l] = t[l] * (seen * run->chi[l] * run->chi[l] + fresh[l] * fresh[l]);
        length[l] = t[l] * fresh[l];
    }
}

static void general_step(sf_lanczos *run, sf_stream *stream, int j, float *a, float *length)
{
    const int seen = basis_rows(run, j - 1), rows = basis_rows(run, j);
    sf_lanes *z = run->image, *t = run->variance, *w = basis_vector(run, j), minus_chi, rounding;

    normals(stream, z, seen);
    orthogonalise(run, z, j - 1);
    EACH_LANE(l)
        minus_chi[l] = -run->chi[l];
    subtract_multiple(z, minus_chi, basis_vector(run, j - 1), seen);
    for (int g = 0; g < run->n_groups; g++) {
        const int unseen = run->group_size[g] - (j - 1);
        const float is_open = unseen > 0;
        chis(stream, z[seen + g], unseen);
        EACH_LANE(l)
            t[seen + g][l] = is_open * run->group_variance[g][l];
    }

    for (int i = 0; i < rows; i++)
        EACH_LANE(l)
            w[i][l] = t[i][l] * z[i][l];
    dot(a, w, z, rows);
    dot(rounding, w, w, rows);
    EACH_LANE(l)
        rounding[l] = 1e-10f * rounding[l] + 1e-30f;
    orthogonalise(run, w, j - 1);
    normalise(w, rows, rounding, length);
}

/* Needs steps < n_samples. A lane whose w vanishes gets b_j = 0, and restarts in what is left. */
static void lanczos_step(sf_lanczos *run, sf_stream *stream)
{
    const int j = ++run->steps;
    sf_lanes length;
    if (run->n_singles == 0 && run->n_groups == 1)
        bidiagonal_step(run, stream, j, run->diagonal[j - 1], length);
    else
        general_step(run, stream, j, run->diagonal[j - 1], length);
    chis(stream, run->chi, run->n_samples - j);
    EACH_LANE(l)
        run->off_diagonal[j - 1][l] = length[l] * run->chi[l];
}

#endif
