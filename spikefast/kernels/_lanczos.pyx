"""Algorithm 1 by Lanczos: runs csrc/lanczos.h until the leading Ritz values have converged."""

from libc.math cimport cbrt
from libc.stdint cimport uint64_t

from spikefast.kernels._lapack cimport top_tridiagonal_eigenvalue
from spikefast.kernels._simd cimport (
    SF_LANES, aligned_rows, first_row, loops, seed, sf_basis_offset, sf_lanczos, sf_lanes, sf_stream
)
from spikefast.kernels._variances cimport Variances

import numpy as np

from spikefast._runtime.kernel_checks import check_size
from spikefast._runtime.threads import checkpoint

# All are shares of the top eigenvalue's own scatter. A Ritz value is off by about the square of its
# residual, and most lanes run well past this one while they wait for the slowest.
cdef double RESIDUAL_TOLERANCE = 0.25
cdef double BRACKET_WIDTH = 0.02
cdef double TOP_WIDTH = 0.004


cdef int converge(
    sf_lanczos *run, sf_stream *stream, int n_leading, int most_steps, double scatter,
    sf_lanes *low, sf_lanes *high,
) except -1 nogil:
    """Step until every lane has converged, and leave brackets on the leading Ritz values."""
    cdef int goal = 4 + 2 * n_leading + min(<int>(scatter ** -0.5), 60), rank
    while True:
        while run.steps < min(goal, most_steps):
            loops().lanczos_step(run, stream)
            if run.steps % 64 == 0:  # only a large problem gets this far, and it may take long
                with gil:
                    checkpoint()
        for rank in range(min(n_leading, run.steps) - 1, -1, -1):  # the slowest first
            if not loops().ritz_bracket(
                run, rank, BRACKET_WIDTH * scatter, RESIDUAL_TOLERANCE * scatter,
                low[rank], high[rank],
            ) and run.steps < most_steps:
                break
        else:
            return 0
        goal += 2 + goal // 16


cdef double top_ritz_value(
    const sf_lanczos *run, int lane, sf_lanes *low, sf_lanes *high, double scatter,
    double[:, ::1] work,
) noexcept nogil:
    """Finish one lane's top bracket in double precision."""
    cdef int i
    for i in range(run.steps):
        work[0, i] = run.diagonal[i][lane]
        work[1, i] = <double>run.off_diagonal[i][lane] ** 2
    return top_tridiagonal_eigenvalue(
        run.steps, &work[0, 0], &work[1, 0], low[0][lane], high[0][lane], TOP_WIDTH * scatter
    )


def simulate_rows(plan, uint64_t key, uint64_t first_unit, double[:, ::1] leading):
    """Write the top eigenvalues over zeros, SF_LANES replicates to each unit's random stream.

    Returns the floating-point operations spent on orthogonalising, for the benchmarks.
    """
    cdef Variances variances = Variances(plan)
    cdef int n = plan.n_samples, n_leading = leading.shape[1]
    cdef int order = min(plan.n_samples, plan.n_features + 1)
    cdef double scatter = plan.scatter
    # The steps needed grow as the cube root of the order; this is over twice as many as are seen.
    cdef int most_steps = min(order, 60 + 6 * n_leading + <int>(20 * cbrt(order)))
    cdef size_t rows = variances.most_singles + <size_t>variances.n_groups * most_steps
    cdef size_t basis_rows = sf_basis_offset(
        variances.most_singles, variances.n_groups, most_steps + 1
    )
    # A cell is a double, or two of these floats.
    check_size("the Lanczos basis for this law, size and n_leading", basis_rows * SF_LANES // 2)
    cdef float[:, ::1] space = aligned_rows(
        variances.n_groups + 2 * rows + 2 * most_steps + basis_rows
    )
    cdef double[:, ::1] work = np.empty((2, most_steps))

    cdef sf_lanczos run
    run.n_samples = n
    run.n_groups = variances.n_groups
    run.group_size = &variances.group_size[0] if run.n_groups else NULL
    run.group_variance = first_row(space)
    run.variance = run.group_variance + run.n_groups
    run.image = run.variance + rows
    run.diagonal = run.image + rows
    run.off_diagonal = run.diagonal + most_steps
    run.basis = run.off_diagonal + most_steps

    cdef float[:, ::1] brackets = aligned_rows(2 * n_leading)
    cdef sf_lanes *low = first_row(brackets)
    cdef sf_lanes *high = low + n_leading
    cdef sf_stream stream
    cdef Py_ssize_t unit
    cdef int lane, rank, step
    cdef double value, flops = 0
    with nogil:
        for unit in range(leading.shape[0] // SF_LANES):
            seed(&stream, key, first_unit + unit)
            variances.draw(&stream, run.variance, run.group_variance)
            run.n_singles = variances.n_singles
            loops().lanczos_start(&run, &stream)
            converge(&run, &stream, n_leading, most_steps, scatter, low, high)
            for step in range(1, run.steps + 1):
                flops += 8.0 * SF_LANES * sf_basis_offset(run.n_singles, run.n_groups, step)
            for lane in range(SF_LANES):
                for rank in range(min(n_leading, run.steps)):
                    if rank == 0:
                        value = top_ritz_value(&run, lane, low, high, scatter, work)
                    else:
                        value = 0.5 * (<double>low[rank][lane] + high[rank][lane])
                    value += variances.shift[lane]
                    leading[unit * SF_LANES + lane, rank] = (
                        0 if value < 0 else value / n * variances.unit[lane]
                    )
    return flops
