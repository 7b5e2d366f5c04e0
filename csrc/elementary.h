/* Branch-free elementary functions, good to single precision. Calls to libm do not vectorise. */
#ifndef SF_ELEMENTARY_H
#define SF_ELEMENTARY_H

#include "lanes.h"

SF_INLINE uint32_t float_bits(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

SF_INLINE float bits_float(uint32_t bits)
{
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* A positive, normal x is 2^exponent(x) mantissa(x), with the mantissa in [1/sqrt 2, sqrt 2). */
#define ROOT_HALF_BITS 0x3f3504f3u

SF_INLINE float exponent(float x)
{
    return (float)((int32_t)(float_bits(x) - ROOT_HALF_BITS) >> 23);
}

SF_INLINE float mantissa(float x)
{
    return bits_float(((float_bits(x) - ROOT_HALF_BITS) & 0x007fffffu) + ROOT_HALF_BITS);
}

/* log m = 2 atanh((m - 1)/(m + 1)) */
SF_INLINE float log_float(float x)
{
    float m = mantissa(x);
    float s = (m - 1.0f) / (m + 1.0f), q = s * s;
    float series = 2.0f + q * (2.0f / 3 + q * (2.0f / 5 + q * (2.0f / 7)));
    return exponent(x) * 0.69314718f + s * series;
}

/* Taylor series, for |x| <= pi/4. */
SF_INLINE float small_sine(float x)
{
    float q = x * x;
    return x * (1.0f + q * (-1.0f / 6 + q * (1.0f / 120 + q * (-1.0f / 5040))));
}

SF_INLINE float small_cosine(float x)
{
    float q = x * x;
    return 1.0f + q * (-0.5f + q * (1.0f / 24 + q * (-1.0f / 720 + q * (1.0f / 40320))));
}

#endif
