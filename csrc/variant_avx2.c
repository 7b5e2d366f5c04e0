#include "spikefast.h"

#ifdef SF_HAS_AVX_VARIANTS
#define SF_NAME avx2
#define SF_TARGET "avx2,fma"
#include "variant.h"
#endif
