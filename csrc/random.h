/* Random numbers, a row of lanes at a time. */
#ifndef SF_RANDOM_H
#define SF_RANDOM_H

#include "elementary.h"

SF_INLINE uint32_t rotate_left(uint32_t x, int k) { return (x << k) | (x >> (32 - k)); }

/* xoshiro128++ (Blackman and Vigna 2021). */
SF_INLINE uint32_t next_bits(sf_stream *stream, int lane)
{
    uint32_t a = stream->state[0][lane], b = stream->state[1][lane];
    uint32_t c = stream->state[2][lane] ^ a, d = stream->state[3][lane] ^ b;
    uint32_t result = rotate_left(a + stream->state[3][lane], 7) + a;
    stream->state[0][lane] = a ^ d;
    stream->state[1][lane] = b ^ c;
    stream->state[2][lane] = c ^ (b << 9);
    stream->state[3][lane] = rotate_left(d, 11);
    return result;
}

/* Uniform on (0, 1], so its logarithm is finite. */
SF_INLINE float next_uniform(sf_stream *stream, int lane)
{
    return ((float)(int32_t)(next_bits(stream, lane) >> 1) + 0.5f) * 0x1p-31f;
}

static void bits(sf_stream *restrict stream, uint32_t *restrict out)
{
    EACH_LANE(l)
        out[l] = next_bits(stream, l);
}

static void exponentials(sf_stream *restrict stream, sf_lanes *restrict out, int rows)
{
    for (int i = 0; i < rows; i++)
        EACH_LANE(l)
            out[i][l] = -log_float(next_uniform(stream, l));
}

/* Box-Muller. The angle is drawn in [-pi/4, pi/4); two spare bits mirror it into the other arcs. */
SF_INLINE void normal_pair(sf_stream *restrict stream, float *restrict first,
                           float *restrict second)
{
    EACH_LANE(l) {
        float radius = sqrtf(-2.0f * log_float(next_uniform(stream, l)));
        uint32_t word = next_bits(stream, l);
        float angle = (float)(int32_t)(word & ~3u) * (0.78539816f * 0x1p-31f);
        float x = bits_float(float_bits(small_cosine(angle)) ^ (word << 31));
        float y = small_sine(angle);
        first[l] = radius * (word & 2 ? x : y);
        second[l] = radius * (word & 2 ? y : x);
    }
}

static void normals(sf_stream *restrict stream, sf_lanes *restrict out, int rows)
{
    sf_lanes unused;
    for (int i = 0; i + 1 < rows; i += 2)
        normal_pair(stream, out[i], out[i + 1]);
    if (rows % 2)
        normal_pair(stream, out[rows - 1], unused);
}

/* log(1 + e) - e + e^2/2 - e^3/3. The series avoids the cancellation near 0. */
SF_INLINE float log_remainder(float e)
{
    float q = e * e;
    float series = q * q * (-0.25f + e * (0.2f + e * (-1.0f / 6 + e * (1.0f / 7 - e * 0.125f))));
    float direct = log_float(e > -1.0f ? 1.0f + e : 1.0f) - e + q * (0.5f - e * (1.0f / 3));
    return q < 0.01f ? series : direct;
}

/* Chi variables, or zeros if degrees <= 0. Marsaglia and Tsang's (2000) Gamma sampler accepts
 * k (1 + e)^3, with k = shape - 1/3 and e = normal/sqrt(9 k), if log u < 3 k log_remainder(e). */
static void chis(sf_stream *restrict stream, float *restrict out, int degrees)
{
    sf_lanes normal[2];
    EACH_LANE(l)
        out[l] = 0.0f;
    if (degrees == 1) {
        normal_pair(stream, normal[0], normal[1]);
        EACH_LANE(l)
            out[l] = fabsf(normal[0][l]);
    }
    if (degrees <= 1)
        return;
    const float k = 0.5f * (float)degrees - 1.0f / 3, step = 1.0f / sqrtf(9.0f * k);
    for (int round = 0, waiting = 1; waiting; round ^= 1) {
        if (round == 0)
            normal_pair(stream, normal[0], normal[1]);
        EACH_LANE(l) {
            float e = step * normal[round][l], v = 1.0f + e;
            int accepted =
                (v > 0.0f) & (log_float(next_uniform(stream, l)) < 3 * k * log_remainder(e));
            out[l] = (accepted & (out[l] == 0.0f)) ? 2.0f * k * v * v * v : out[l];
        }
        waiting = 0;
        for (int l = 0; l < SF_LANES; l++)
            waiting |= out[l] == 0.0f;
    }
    EACH_LANE(l)
        out[l] = sqrtf(out[l]);
}

#endif
