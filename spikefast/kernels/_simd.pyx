"""The door to csrc/: picks the vector loops that suit this processor."""

import numpy as np


cdef extern from "spikefast.h" nogil:
    const sf_variant *sf_supported_variant(int index)
    void sf_seed(sf_stream *stream, uint64_t key, uint64_t unit)


LANES = SF_LANES

cdef const sf_variant *chosen


def instruction_sets():
    """The instruction sets that this processor runs, slowest first."""
    names = []
    while sf_supported_variant(len(names)) != NULL:
        names.append(sf_supported_variant(len(names)).name.decode())
    return tuple(names)


def instruction_set():
    """The instruction set in use."""
    return chosen.name.decode()


def use_instruction_set(name):
    """Switch the whole process to one of `instruction_sets()`, for tests and benchmarks."""
    global chosen
    names = instruction_sets()
    if name not in names:
        raise ValueError(f"this processor runs {', '.join(names)}, not {name!r}")
    chosen = sf_supported_variant(names.index(name))


use_instruction_set(max(instruction_sets(), key=instruction_sets().index))


cdef const sf_variant *loops() noexcept nogil:
    return chosen


cdef void seed(sf_stream *stream, uint64_t key, uint64_t unit) noexcept nogil:
    sf_seed(stream, key, unit)


cdef aligned_rows(size_t rows):
    """At least one uninitialised row of lanes, each on a cache line of its own."""
    raw = np.empty((rows + 2) * SF_LANES, np.float32)
    cdef float[::1] view = raw
    cdef size_t start = (-<size_t>&view[0] % sizeof(sf_lanes)) // sizeof(float)
    return raw[start:start + (rows + 1) * SF_LANES].reshape(rows + 1, SF_LANES)


cdef sf_lanes *first_row(float[:, ::1] rows) noexcept nogil:
    return <sf_lanes *>&rows[0, 0]


def draw(str kind, int rows, uint64_t key, uint64_t unit=0, int degrees=0):
    """Rows of "bits", "exponential", "normal" or "chi" draws, as the kernels see them."""
    cdef sf_stream stream
    cdef Py_ssize_t i
    result = aligned_rows(rows)
    cdef sf_lanes *out = first_row(result)
    sf_seed(&stream, key, unit)
    if kind == "bits":
        for i in range(rows):
            chosen.bits(&stream, <uint32_t *>out[i])
        return result[:rows].view(np.uint32)
    if kind == "chi":
        for i in range(rows):
            chosen.chis(&stream, out[i], degrees)
    elif kind == "normal":
        chosen.normals(&stream, out, rows)
    elif kind == "exponential":
        chosen.exponentials(&stream, out, rows)
    else:
        raise ValueError(f"no sampler is called {kind!r}")
    return result[:rows]
