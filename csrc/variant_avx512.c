#include "spikefast.h"

#ifdef __x86_64__
#define SF_NAME avx512
#define SF_TARGET "avx2,fma,avx512f,avx512dq,avx512vl,avx512bw"
#include "variant.h"
#endif
