#include "spikefast.h"

#define GOLDEN_GAMMA 0x9e3779b97f4a7c15u

/* SplitMix64 (Steele, Lea and Flood 2014), the seeder that xoshiro's authors recommend. */
static uint64_t splitmix64(uint64_t *counter)
{
    uint64_t z = (*counter += GOLDEN_GAMMA);
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9u;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebu;
    return z ^ (z >> 31);
}

/* Units take consecutive stretches of one SplitMix64 sequence, so no two share a state. Two
 * outputs in a row are never both zero, which is the one state that xoshiro forbids. */
void sf_seed(sf_stream *stream, uint64_t key, uint64_t unit)
{
    uint64_t counter = key + unit * (2 * SF_LANES) * GOLDEN_GAMMA;
    for (int lane = 0; lane < SF_LANES; lane++) {
        for (int word = 0; word < 4; word += 2) {
            uint64_t bits = splitmix64(&counter);
            stream->state[word][lane] = (uint32_t)bits;
            stream->state[word + 1][lane] = (uint32_t)(bits >> 32);
        }
    }
}
