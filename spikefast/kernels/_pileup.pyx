"""One pass over a file's reads in a gene: its depths, its junctions and its intronic reads."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcmp


# The start of htslib's bam1_t, which its sam.h makes public and has kept since release 1.10.
cdef struct Read:
    int64_t position
    int32_t chromosome
    uint16_t index_bin
    uint8_t quality
    uint8_t name_padding
    uint16_t flag
    uint16_t name_length
    uint32_t n_operations
    int32_t sequence_length
    int32_t mate_chromosome
    int64_t mate_position
    int64_t fragment_length
    uint64_t id
    uint8_t *data  # the name, and then the CIGAR

# hts_itr_next(compressed stream, iterator, read, file): -1 at the end, and less on an error.
ctypedef int (*NextRead)(void *, void *, Read *, void *) noexcept nogil

# CIGAR operations and flags, from the SAM specification.
cdef enum:
    MATCH = 0
    DELETION = 2
    SPLICE = 3
    EQUAL = 7
    DIFFERENT = 8
    REVERSED = 0x10
    SECOND_MATE = 0x80


cdef class Stretches:
    """A growing table with a row for each stretch of a read: its start, stop and fragment."""

    cdef int64_t[:, ::1] rows
    cdef Py_ssize_t size

    def __init__(self):
        self.rows = np.empty((1024, 3), np.int64)

    cdef int add(self, int64_t start, int64_t stop, int64_t fragment) except -1 nogil:
        if self.size == self.rows.shape[0]:
            with gil:
                self.rows = np.concatenate([self.rows, self.rows])
        self.rows[self.size, 0] = start
        self.rows[self.size, 1] = stop
        self.rows[self.size, 2] = fragment
        self.size += 1
        return 0

    def tally(self):
        """A row for each distinct stretch: its start, stop, reads and distinct fragments."""
        # Two hash tables, at most half full, that hold the number of a row plus 1.
        cdef size_t n_slots = 2 << int(self.size).bit_length()
        cdef Py_ssize_t[::1] stretches = np.zeros(n_slots, np.intp)
        cdef Py_ssize_t[::1] fragments = np.zeros(n_slots, np.intp)
        cdef int64_t[:, ::1] counts = np.zeros((self.size, 2), np.int64)
        cdef Py_ssize_t row, first
        with nogil:
            for row in range(self.size):
                first = self.first_alike(row, 2, &stretches[0], n_slots)
                counts[first, 0] += 1
                counts[first, 1] += self.first_alike(row, 3, &fragments[0], n_slots) == row
        firsts = np.flatnonzero(counts[:, 0])
        return np.hstack([np.asarray(self.rows)[firsts, :2], np.asarray(counts)[firsts]])

    cdef inline Py_ssize_t first_alike(
        self, Py_ssize_t row, int width, Py_ssize_t *slots, size_t n_slots
    ) noexcept nogil:
        """The first row that starts with the same `width` numbers, by linear probing."""
        cdef uint64_t slot = 0
        cdef int k
        for k in range(width):  # Knuth's multiplicative hash, with the high half folded in
            slot = (slot + <uint64_t>self.rows[row, k]) * 0x9E3779B97F4A7C15ULL
            slot ^= slot >> 32
        while True:
            slot &= n_slots - 1
            if slots[slot] == 0:
                slots[slot] = row + 1
            if memcmp(&self.rows[slots[slot] - 1, 0], &self.rows[row, 0], 8 * width) == 0:
                return slots[slot] - 1
            slot += 1


cdef class Pileup:
    """The reads of one sample over some windows, which are 0-based, half-open, sorted and apart.

    A read counts unless it has one of the `excluded` flags or too low a quality, or its first mate
    lies on the `wrong_strand`: 0 for plus, 1 for minus, and -1 for neither.

    Attributes
    ----------
    junctions
        Every spliced gap.
    between
        Every aligned block that reaches between two windows.
    """

    cdef const int64_t[:, ::1] windows
    cdef int64_t[::1] first_columns
    cdef int32_t[::1] steps
    cdef int excluded, least_quality, wrong_strand
    cdef Py_ssize_t window
    cdef readonly Stretches junctions, between

    def __init__(self, windows, int excluded, int least_quality, int wrong_strand):
        ends = np.cumsum(windows[:, 1] - windows[:, 0])
        self.windows = windows
        self.first_columns = np.concatenate([[0], ends])
        self.steps = np.zeros(ends[len(ends) - 1] + 1, np.int32)
        self.excluded = excluded
        self.least_quality = least_quality
        self.wrong_strand = wrong_strand
        self.junctions = Stretches()
        self.between = Stretches()

    def add_reads(
        self,
        uintptr_t next_read,
        uintptr_t stream,
        uintptr_t iterator,
        uintptr_t read,
        uintptr_t file,
        Py_ssize_t most,
    ):
        """Take up to so many reads from htslib. Returns its last status."""
        cdef int status = 0
        with nogil:
            for _ in range(most):
                status = (<NextRead>next_read)(
                    <void *>stream, <void *>iterator, <Read *>read, <void *>file
                )
                if status < 0:
                    break
                if self.counts(<Read *>read):
                    self.add(<Read *>read)
        return status

    def depths(self):
        """The depth at each base of the windows."""
        return np.cumsum(self.steps[: len(self.steps) - 1], dtype=np.int32)

    cdef inline bint counts(self, const Read *read) noexcept nogil:
        # A second mate lies on the other strand than the first.
        cdef int strand = ((read.flag & REVERSED) != 0) != ((read.flag & SECOND_MATE) != 0)
        if read.flag & self.excluded or read.quality < self.least_quality:
            return False
        return strand != self.wrong_strand

    cdef int add(self, const Read *read) except -1 nogil:
        cdef const uint32_t *cigar = <const uint32_t *>(read.data + read.name_length)
        cdef int64_t fragment = fragment_of(read), start = read.position, stop
        cdef uint32_t k, operation
        for k in range(read.n_operations):
            operation = cigar[k] & 0xF
            stop = start + (cigar[k] >> 4)
            if operation in (MATCH, EQUAL, DIFFERENT):
                self.add_block(start, stop, fragment)
            elif operation == SPLICE:
                self.junctions.add(start, stop, fragment)
            elif operation != DELETION:
                continue  # an insertion or a clip takes no bases of the chromosome
            start = stop
        return 0

    cdef inline int add_block(self, int64_t start, int64_t stop, int64_t fragment) except -1 nogil:
        """The depth rises by one where an aligned block starts, and falls where it stops."""
        cdef int64_t first, last
        start = max(start, self.windows[0, 0])
        stop = min(stop, self.windows[self.windows.shape[0] - 1, 1])
        if start >= stop:
            return 0
        first = self.column(start)
        last = self.column(stop)
        self.steps[first] += 1
        self.steps[last] -= 1
        if last - first < stop - start:
            self.between.add(start, stop, fragment)
        return 0

    cdef inline int64_t column(self, int64_t place) noexcept nogil:
        """How many of the windows' bases lie before a place.

        Reads come in order, so its window is at or near that of the last place.
        """
        cdef Py_ssize_t k = self.window
        while place < self.windows[k, 0]:
            k -= 1
        while k + 1 < self.windows.shape[0] and place >= self.windows[k + 1, 0]:
            k += 1
        self.window = k
        return self.first_columns[k] + min(place, self.windows[k, 1]) - self.windows[k, 0]


cdef inline int64_t fragment_of(const Read *read) noexcept nogil:
    """A number that a read shares with its mate and its duplicates: where their fragment lies."""
    cdef int64_t start = read.position
    cdef int32_t length = <int32_t>read.fragment_length
    if length != 0:
        start = min(start, read.mate_position)
    return <int64_t>(<uint64_t>start << 32 | <uint64_t>max(<int64_t>length, -<int64_t>length))
