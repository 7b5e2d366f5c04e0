/* What every vector loop is written with. */
#ifndef SF_LANES_H
#define SF_LANES_H

#include <math.h>
#include <string.h>

#include "spikefast.h"

/* Hints for gcc and clang. They change no result, so other compilers do without them. */
#ifdef __GNUC__
#define SF_INLINE static inline __attribute__((always_inline))
#define SF_PREFETCH(address, locality) __builtin_prefetch(address, 0, locality)
#define SF_KEEP_SCALAR(variable) __asm__("" : "+r"(variable))
#else
#define SF_INLINE static inline
#define SF_PREFETCH(address, locality) ((void)0)
#define SF_KEEP_SCALAR(variable) ((void)0)
#endif

/* A loop over the lanes, which the compiler turns into one to four vector instructions. */
#define EACH_LANE(l) _Pragma("omp simd") for (int l = 0; l < SF_LANES; l++)

#endif
