/* What every vector loop is written with. */
#ifndef SF_LANES_H
#define SF_LANES_H

#include "spikefast.h"

#define SF_INLINE static inline __attribute__((always_inline))

/* A loop over the lanes, which the compiler turns into one to four vector instructions. */
#define EACH_LANE(l) _Pragma("omp simd") for (int l = 0; l < SF_LANES; l++)

#endif
