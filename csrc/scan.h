/* The steps of the coverage scan for one window, each over a vector of n samples. */
#ifndef SF_SCAN_H
#define SF_SCAN_H

#include <math.h>
#include <stddef.h>

/* z and the standard error of the change, from running sums at the window's two ends. */
static inline void sf_window_z(const double *sum_a, const double *sum_b, const double *precision_a,
                               const double *precision_b, size_t n, double *z, double *errors) {
#pragma omp simd
    for (size_t i = 0; i < n; i++) {
        errors[i] = 1 / sqrt(precision_b[i] - precision_a[i]);
        z[i] = (sum_b[i] - sum_a[i]) * errors[i];
    }
}

static inline double sf_capped_square(const double *z, size_t n, double cap) {
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (size_t i = 0; i < n; i++) total += z[i] * z[i] < cap ? z[i] * z[i] : cap;
    return total / (double)n;
}

/* `found` has three rows: the largest score, the best with a large enough change, and its window. */
static inline void sf_keep_best(const double *z, const double *errors, double smallest, size_t n,
                                double scale, double window, double *found) {
    double *largest = found, *best = found + n, *where = found + 2 * n;
#pragma omp simd
    for (size_t i = 0; i < n; i++) {
        double score = fabs(z[i]) * scale;
        double counted = fabs(z[i]) * errors[i] >= smallest ? score : 0;
        double old = best[i], place = where[i], most = largest[i];
        largest[i] = score > most ? score : most;
        where[i] = counted > old ? window : place;
        best[i] = counted > old ? counted : old;
    }
}

#endif
