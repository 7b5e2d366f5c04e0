#include "spikefast.h"

#ifdef __x86_64__
#define SF_NAME avx2
#define SF_TARGET "avx2,fma"
#include "variant.h"
#endif
