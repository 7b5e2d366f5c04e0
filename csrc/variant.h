/* The template: every loop, built for the instruction set that the including file names.
 *
 * SF_NAME is the variant's name. SF_TARGET, if defined, lists the processor features it may use.
 */
#include "lanes.h" /* first, so that the target does not apply to the C library's headers */

#define SF_PRAGMA_TEXT(text) _Pragma(#text)
#define SF_PRAGMA(text) SF_PRAGMA_TEXT(text)
#define SF_QUOTE_TEXT(name) #name
#define SF_QUOTE(name) SF_QUOTE_TEXT(name)
#define SF_SYMBOL_TEXT(name) sf_variant_##name
#define SF_SYMBOL(name) SF_SYMBOL_TEXT(name)

#if defined(SF_TARGET) && defined(__clang__)
SF_PRAGMA(clang attribute push(__attribute__((target(SF_TARGET))), apply_to = function))
#elif defined(SF_TARGET)
SF_PRAGMA(GCC target(SF_TARGET))
#endif

#include "dense_product.h"
#include "lanczos.h"
#include "moments.h"
#include "nb_distance.h"
#include "nb_draw.h"
#include "nb_refit.h"
#include "random.h"
#include "ritz.h"
#include "sparse_product.h"

#if defined(SF_TARGET) && defined(__clang__)
#pragma clang attribute pop
#endif

const sf_variant SF_SYMBOL(SF_NAME) = {
    .name = SF_QUOTE(SF_NAME),
    .bits = bits,
    .exponentials = exponentials,
    .normals = normals,
    .chis = chis,
    .lanczos_start = lanczos_start,
    .lanczos_step = lanczos_step,
    .ritz_bracket = ritz_bracket,
    .nb_draw = nb_draw,
    .nb_residuals = nb_residuals,
    .median = median,
    .add_squares = add_squares,
    .add_dense_moments = add_dense_moments,
    .add_dense_times = add_dense_times,
    .add_dense_transposed_times = add_dense_transposed_times,
    .add_sparse_times = add_sparse_times,
    .add_sparse_transposed_times = add_sparse_transposed_times,
};
