/* When to stop Lanczos: brackets a Ritz value in every lane at once, and bounds its residual. */
#ifndef SF_RITZ_H
#define SF_RITZ_H

#include "lanes.h"

/* Sturm's count: T - x has as many positive pivots as T has eigenvalues over x. A zero pivot makes
 * the next one infinite and the one after it right again; the tiny term only keeps out 0/0. */
SF_INLINE void count_over(const sf_lanczos *run, const float *restrict x, int *restrict count)
{
    sf_lanes pivot;
    EACH_LANE(l) {
        pivot[l] = run->diagonal[0][l] - x[l];
        count[l] = pivot[l] >= 0.0f;
    }
    for (int i = 1; i < run->steps; i++) {
        EACH_LANE(l) {
            float b = run->off_diagonal[i - 1][l];
            pivot[l] = (run->diagonal[i][l] - x[l]) - (b * b + 1e-30f) / pivot[l];
            count[l] += pivot[l] >= 0.0f;
        }
    }
}

/* Gershgorin's bound on the largest eigenvalue. */
SF_INLINE void upper_bound(const sf_lanczos *run, float *restrict bound)
{
    sf_lanes before = {0};
    EACH_LANE(l)
        bound[l] = 0.0f;
    for (int i = 0; i < run->steps; i++) {
        EACH_LANE(l) {
            float reach = before[l] + run->diagonal[i][l] + run->off_diagonal[i][l];
            bound[l] = reach > bound[l] ? reach : bound[l];
            before[l] = run->off_diagonal[i][l];
        }
    }
}

/* The residual is the last off-diagonal entry times the eigenvector's last component. The vector
 * is solved from the bottom up, the way in which it grows. */
SF_INLINE void residual(const sf_lanczos *run, const float *restrict value, float *restrict out)
{
    sf_lanes below = {0}, here, square_sum;
    EACH_LANE(l)
        here[l] = square_sum[l] = 1.0f;
    for (int i = run->steps - 1; i > 0; i--) {
        EACH_LANE(l) {
            float above =
                ((value[l] - run->diagonal[i][l]) * here[l] - run->off_diagonal[i][l] * below[l])
                / (run->off_diagonal[i - 1][l] + 1e-12f);
            below[l] = here[l];
            here[l] = fabsf(above) < 1e12f ? above : 1e12f;
            square_sum[l] += here[l] * here[l];
        }
    }
    EACH_LANE(l)
        out[l] = run->off_diagonal[run->steps - 1][l] / sqrtf(square_sum[l]);
}

/* Bracket the Ritz value with `rank` others over it, to the relative `width`. Say whether every
 * lane's relative residual is within `tolerance`. Needs rank < steps. */
static int ritz_bracket(const sf_lanczos *run, int rank, float width, float tolerance,
                        float *restrict low, float *restrict high)
{
    sf_lanes middle, rounding, residuals;
    int count[SF_LANES], is_wide = 1, has_converged = 1;
    upper_bound(run, high);
    EACH_LANE(l) {
        low[l] = 0.0f;
        middle[l] = 0.5f * high[l];
        rounding[l] = 0x1p-22f * high[l];
    }
    for (int halvings = 0; is_wide && halvings < 24; halvings++) {
        count_over(run, middle, count);
        EACH_LANE(l) {
            low[l] = count[l] > rank ? middle[l] : low[l];
            high[l] = count[l] > rank ? high[l] : middle[l];
            middle[l] = 0.5f * (low[l] + high[l]);
        }
        is_wide = 0;
        for (int l = 0; l < SF_LANES; l++)
            is_wide |= high[l] - low[l] > width * high[l] + rounding[l];
    }
    residual(run, middle, residuals);
    for (int l = 0; l < SF_LANES; l++)
        has_converged &= residuals[l] <= tolerance * high[l] + rounding[l];
    return has_converged;
}

#endif
