/* SSE2 on x86-64, NEON on Arm. */
#define SF_NAME baseline
#include "variant.h"
