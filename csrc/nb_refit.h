/* Refits each lane's sorted counts by maximum likelihood, and gives their Pearson residuals.
 *
 * With r = 1/dispersion, e = (y - mean)/(mean + r) and h(x) = log x - digamma(x), the score is zero
 * where A = sum(e - log(1 + e)) equals B = sum(h(r) - h(y + r)). Neither sum cancels, so single
 * precision serves. They run over a few nodes, not all n counts: each block of neighbouring counts
 * is replaced by the two-point Gauss rule with the same three moments.
 */
#ifndef SF_NB_REFIT_H
#define SF_NB_REFIT_H

#include "elementary.h"

/* h(x) - 1/(2x) for x = 1/q >= 1, from its continued fraction. */
SF_INLINE float digamma_rest(float q)
{
    float p = q * q, tail = 1.0f + 0.8f * p;
    return p * tail / ((12.0f + 1.2f * p) * tail - 0.4514f * p * p);
}

/* e - log(1 + e), given 1 + e too, which is the more exact of the two near 0. */
SF_INLINE float log_deficit(float e, float one_plus_e)
{
    float series = e * e * (0.5f + e * (-1.0f / 3 + e * (0.25f + e * (-0.2f + e * (1.0f / 6)))));
    return e * e < 0.01f ? series : e - log_float(one_plus_e);
}

/* Two nodes for counts[0 .. size), with zeros raised to 1. Adds to the lanes' totals and zeros. */
SF_INLINE void gauss_nodes(const sf_gene *gene, sf_lanes *restrict counts, int size,
                           sf_lanes *restrict nodes, sf_lanes *restrict weights,
                           float *restrict total, float *restrict zeros)
{
    const float one = 1.0f - gene->base, unit = gene->unit, inverse = 1.0f / unit, m = (float)size;
    sf_lanes origin, first = {0}, second = {0}, third = {0};
    EACH_LANE(l)
        origin[l] = counts[0][l] > one ? counts[0][l] : one;
    for (int i = 0; i < size; i++) {
        EACH_LANE(l) {
            float y = counts[i][l], d = ((y > one ? y : one) - origin[l]) * inverse;
            zeros[l] += y < one ? 1.0f : 0.0f;
            total[l] += y;
            first[l] += d;
            second[l] += d * d;
            third[l] += d * d * d;
        }
    }
    EACH_LANE(l) {
        float mean = first[l] / m, variance = second[l] / m - mean * mean;
        variance = variance > 1e-20f ? variance : 1e-20f;
        float lean = (third[l] / m - mean * (3.0f * variance + mean * mean)) / (2.0f * variance);
        float reach = sqrtf(lean * lean + variance);
        nodes[0][l] = origin[l] + unit * (mean + lean - reach);
        nodes[1][l] = origin[l] + unit * (mean + lean + reach);
        weights[0][l] = m * (reach + lean) / (2.0f * reach);
        weights[1][l] = m - weights[0][l];
    }
}

/* B/A at variance/mean = `inflation`. It is close to inflation over its fitted value. */
SF_INLINE void score_ratio(const sf_gene *gene, int n_nodes, const float *centre,
                           const float *zeros, const float *inflation, float *restrict ratio)
{
    sf_lanes r, inverse_r, inverse, rest, a, b = {0};
    EACH_LANE(l) {
        float mean = gene->base + centre[l];
        mean = mean > 1e-9f ? mean : 1e-9f;
        r[l] = mean / (inflation[l] - 1.0f);
        inverse_r[l] = 1.0f / r[l];
        inverse[l] = 1.0f / (mean + r[l]);
        float q = 1.0f / (r[l] + 1.0f); /* h(r) = h(r + 1) + 1/r - log(1 + 1/r) */
        float shifted =
            digamma_rest(q) + 0.5f * (q + inverse_r[l]) - log_float(1.0f + inverse_r[l]);
        rest[l] = r[l] < 1.0f ? shifted : digamma_rest(r[l] < 1.0f ? 1.0f : inverse_r[l]);
        a[l] = zeros[l] * log_deficit(-mean * inverse[l], r[l] * inverse[l]);
    }
    for (int k = 0; k < n_nodes; k++) {
        EACH_LANE(l) {
            float y = gene->base + gene->nodes[k][l], weight = gene->weights[k][l];
            y = y > 1.0f ? y : 1.0f;
            float q = 1.0f / (y + r[l]);
            a[l] += weight
                    * log_deficit((gene->nodes[k][l] - centre[l]) * inverse[l],
                                  (y + r[l]) * inverse[l]);
            b[l] += weight * (0.5f * (y * q) * inverse_r[l] + (rest[l] - digamma_rest(q)));
        }
    }
    EACH_LANE(l)
        ratio[l] = b[l] / (a[l] + 1e-36f);
}

/* The secant method on B/A = 1, from the moment estimate. A lane stops when it has converged, so
 * its result does not depend on its neighbours, and equal samples tie exactly. */
SF_INLINE void fit_inflation(const sf_gene *gene, int n_nodes, const float *centre,
                             const float *zeros, float *restrict inflation)
{
    const float poisson = 1.001f;
    sf_lanes before, ratio_before, ratio, trial;
    int is_open[SF_LANES];
    EACH_LANE(l) {
        is_open[l] = inflation[l] > poisson;
        inflation[l] = inflation[l] > 1.0f ? inflation[l] : 1.0f;
        before[l] = 1.0f;
        ratio_before[l] = 1.0f / inflation[l];
    }
    for (int round = 0; round < 40; round++) {
        int any_open = 0;
        for (int l = 0; l < SF_LANES; l++)
            any_open |= is_open[l];
        if (!any_open)
            return;
        EACH_LANE(l)
            trial[l] = inflation[l] > poisson ? inflation[l] : poisson;
        score_ratio(gene, n_nodes, centre, zeros, trial, ratio);
        EACH_LANE(l) {
            float w = trial[l], slope = (ratio[l] - ratio_before[l]) / (w - before[l] + 1e-20f);
            float next = w + (1.0f - ratio[l]) / (slope * w > 1e-3f ? slope : 1.0f / w);
            float low = 1.0f + (w - 1.0f) * 0.01f, high = 16.0f * w;
            next = next > low ? (next < high ? next : high) : low;
            inflation[l] = is_open[l] ? next : inflation[l];
            /* The error after a step is a small part of that step. */
            is_open[l] &= (fabsf(next - w) > 0.01f * w) & (next > poisson);
            before[l] = w;
            ratio_before[l] = ratio[l];
        }
    }
}

/* Residual i goes to out[i * stride]. An all-zero sample has residuals 0. */
static void nb_residuals(const sf_gene *gene, sf_lanes *restrict counts, sf_lanes *restrict out,
                         size_t stride)
{
    const int n = gene->n_samples, last = 2 * gene->n_blocks;
    const float unit = gene->unit, inverse = 1.0f / unit;
    sf_lanes centre = {0}, zeros = {0}, squares, mean, inflation, scale;
    for (int k = 0, start = 0; k < gene->n_blocks; start = gene->block_ends[k++])
        gauss_nodes(gene, counts + start, gene->block_ends[k] - start, gene->nodes + 2 * k,
                    gene->weights + 2 * k, centre, zeros);
    EACH_LANE(l) {
        centre[l] /= (float)n;
        mean[l] = gene->base + centre[l];
        squares[l] = zeros[l] * (mean[l] * inverse) * (mean[l] * inverse);
        gene->nodes[last][l] = 1.0f - gene->base; /* takes back the ones that stood in for zeros */
        gene->weights[last][l] = -zeros[l];
    }
    for (int k = 0; k <= last; k++) {
        EACH_LANE(l) {
            float d = (gene->nodes[k][l] - centre[l]) * inverse;
            squares[l] += gene->weights[k][l] * d * d;
        }
    }
    EACH_LANE(l)
        inflation[l] = mean[l] > 0.0f ? squares[l] / (float)n * unit * (unit / mean[l]) : 1.0f;
    fit_inflation(gene, last + 1, centre, zeros, inflation);
    EACH_LANE(l)
        scale[l] = 1.0f / (sqrtf(mean[l] + 1e-30f) * sqrtf(inflation[l]));
    for (int i = 0; i < n; i++)
        EACH_LANE(l)
            out[(size_t)i * stride][l] = (counts[i][l] - centre[l]) * scale[l];
}

#endif
