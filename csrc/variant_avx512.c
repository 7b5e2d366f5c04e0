#include "spikefast.h"

#ifdef SF_HAS_AVX_VARIANTS
#define SF_NAME avx512
#define SF_TARGET "avx2,fma,avx512f,avx512dq,avx512vl,avx512bw"
#include "variant.h"
#endif
