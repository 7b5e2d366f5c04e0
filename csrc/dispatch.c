#include "spikefast.h"

extern const sf_variant sf_variant_baseline, sf_variant_avx2, sf_variant_avx512;

const sf_variant *sf_supported_variant(int index)
{
    if (index == 0)
        return &sf_variant_baseline;
#ifdef SF_HAS_AVX_VARIANTS
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return NULL;
    if (index == 1)
        return &sf_variant_avx2;
    if (index == 2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")
        && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
        return &sf_variant_avx512;
#endif
    return NULL;
}
