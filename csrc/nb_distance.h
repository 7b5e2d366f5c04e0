/* The test's statistic: the squared distance of sorted residuals from their medians. */
#ifndef SF_NB_DISTANCE_H
#define SF_NB_DISTANCE_H

#include "lanes.h"

SF_INLINE int count_under(const float *restrict values, int count, float limit)
{
    int under = 0;
#pragma omp simd reduction(+ : under) simdlen(32)
    for (int i = 0; i < count; i++)
        under += values[i] < limit;
    return under;
}

/* The median, to a fifth of its own Monte Carlo error, by counting. Steps follow a normal law with
 * the first values' mean and spread, and halve the bracket where the values are too lumpy for that.
 */
static float median(const float *restrict values, int count)
{
    const int few = count < 64 ? count : 64;
    const float origin = values[0], root = sqrtf((float)count);
    float sum = 0.0f, squares = 0.0f;
#pragma omp simd reduction(+ : sum, squares)
    for (int i = 0; i < few; i++) {
        sum += values[i] - origin;
        squares += (values[i] - origin) * (values[i] - origin);
    }
    const float mean = sum / (float)few, variance = squares / (float)few - mean * mean;
    const float spread = sqrtf(variance > 0.0f ? variance : 0.0f);
    float middle = origin + mean, low = middle - 2.0f * spread, high = middle + 2.0f * spread;
    for (int round = 0; round < 14 && (high - low) * root > 0.5f * spread; round++) {
        const float miss = 0.5f * (float)count - (float)count_under(values, count, middle);
        const float next = middle + miss / (float)count * 2.5f * spread;
        low = miss > 0.0f ? middle : low;
        high = miss > 0.0f ? high : middle;
        if (fabsf(miss) <= 0.15f * root)
            return next;
        middle = round < 4 && next > low && next < high ? next : 0.5f * (low + high);
    }
    return middle;
}

/* total[k] += (values[k] - centre)^2 */
static void add_squares(const float *restrict values, float centre, int count,
                        float *restrict total)
{
#pragma omp simd
    for (int k = 0; k < count; k++)
        total[k] += (values[k] - centre) * (values[k] - centre);
}

#endif
