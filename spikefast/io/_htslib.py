"""BAM and CRAM files, through the htslib that pysam brings.

pysam makes a Python object of each read, which takes several times as long as to decode it. So
htslib hands its reads straight to `kernels._pileup`. It is found when first used, and not linked,
so that pysam stays optional.
"""

import ctypes
import os
import weakref
from ctypes import c_char_p, c_int, c_int64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

from spikefast._runtime.extras import require
from spikefast._runtime.threads import checkpoint
from spikefast.kernels._pileup import Pileup

# From hts.h and sam.h: each function's result, and then its arguments.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "hts_open": (c_void_p, c_char_p, c_char_p),
    "hts_close": (c_int, c_void_p),
    "hts_check_EOF": (c_int, c_void_p),
    "hts_get_bgzfp": (c_void_p, c_void_p),
    "hts_set_fai_filename": (c_int, c_void_p, c_char_p),
    "hts_opt_add": (c_int, c_void_p, c_char_p),
    "hts_opt_apply": (c_int, c_void_p, c_void_p),
    "hts_opt_free": (None, c_void_p),
    "sam_hdr_read": (c_void_p, c_void_p),
    "sam_hdr_nref": (c_int, c_void_p),
    "sam_hdr_tid2name": (c_char_p, c_void_p, c_int),
    "sam_hdr_tid2len": (c_int64, c_void_p, c_int),
    "sam_hdr_destroy": (None, c_void_p),
    "sam_index_load3": (c_void_p, c_void_p, c_char_p, c_char_p, c_int),
    "hts_idx_destroy": (None, c_void_p),
    "sam_itr_queryi": (c_void_p, c_void_p, c_int, c_int64, c_int64),
    "hts_itr_destroy": (None, c_void_p),
    "bam_init1": (c_void_p,),
    "bam_destroy1": (None, c_void_p),
}
# Flag, place, mapping quality, CIGAR and the mate's place. As it need not restore the bases, htslib
# never looks for a sequence that the user's reference lacks, which it might do on the network.
CRAM_FIELDS = b"required_fields=0x1fe"
SILENT_FAIL = 2  # HTS_IDX_SILENT_FAIL: we report a missing index ourselves
END_OF_READS = -1
READS_AT_ONCE = 50_000  # some tens of milliseconds, after which Ctrl-C is heard


@cache
def _htslib() -> Any:
    module = require("pysam.libchtslib", extra="alignments")
    library = ctypes.CDLL(module.__file__)
    for name, (result, *arguments) in SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


class _Owned:
    """Something of htslib's, which is freed by `free()` or else when it is no longer used."""

    def __init__(self, address: int, free: Any) -> None:
        self.address = address
        self.free = weakref.finalize(self, free, address)
        self.free.atexit = False  # a thread may still be reading


class Alignments:
    """An indexed file, which is opened whenever it is needed.

    A BAM file's index stays in memory when the file is closed, so that it reopens in no time.

    Attributes
    ----------
    lengths
        Of each chromosome, by its name.
    """

    def __init__(self, path: Path, reference: Path | None) -> None:
        with path.open("rb") as file:
            self._is_cram = file.read(4) == b"CRAM"
        if self._is_cram and reference is None:
            raise ValueError("a CRAM file needs its reference: give the FASTA file as `reference`")
        self._path, self._reference = path, reference
        self._file: _Owned | None = None
        self._index: _Owned | None = None

        try:
            handle = self._handle()
            if _htslib().hts_check_EOF(handle) <= 0:
                raise OSError("it has no end marker")
            self.lengths = _chromosome_lengths(handle)
            self._numbers = {name: number for number, name in enumerate(self.lengths)}
            self._index_address()
        except BaseException:
            self.close()
            raise

    def pile_up(self, pileup: Pileup, chromosome: str, start: int, stop: int) -> None:
        """Add the reads that overlap a stretch."""
        hts, file = _htslib(), self._handle()
        address = hts.sam_itr_queryi(self._index_address(), self._numbers[chromosome], start, stop)
        if not address:
            raise OSError("its index cannot be searched")
        iterator = _Owned(address, hts.hts_itr_destroy)
        read = _Owned(hts.bam_init1(), hts.bam_destroy1)
        next_read = ctypes.cast(hts.hts_itr_next, c_void_p).value or 0
        stream = hts.hts_get_bgzfp(file) or 0

        status = 0
        while status >= 0:
            checkpoint()
            status = pileup.add_reads(
                next_read, stream, iterator.address, read.address, file, READS_AT_ONCE
            )
        if status != END_OF_READS:
            raise OSError("a read cannot be decoded")

    def close(self) -> None:
        if self._is_cram and self._index is not None:  # its index is a part of the open file
            self._index.free()
            self._index = None
        if self._file is not None:
            self._file.free()
            self._file = None

    def _handle(self) -> int:
        if self._file is None:
            hts = _htslib()
            address = hts.hts_open(os.fsencode(self._path), b"r")
            if not address:
                raise self._failure(OSError("it is not a file of alignments"))
            self._file = _Owned(address, hts.hts_close)
            if self._is_cram:
                self._prepare_cram(address)
        return self._file.address

    def _prepare_cram(self, file: int) -> None:
        hts, options = _htslib(), c_void_p()
        hts.hts_opt_add(ctypes.byref(options), CRAM_FIELDS)
        hts.hts_opt_apply(file, options)
        hts.hts_opt_free(options)
        hts.hts_set_fai_filename(file, os.fsencode(self._reference or ""))

    def _index_address(self) -> int:
        if self._index is None:
            hts = _htslib()
            address = hts.sam_index_load3(
                self._handle(), os.fsencode(self._path), None, SILENT_FAIL
            )
            if not address:
                raise self._failure(
                    ValueError("it has no index. Sort it by position, and run samtools index on it")
                )
            self._index = _Owned(address, hts.hts_idx_destroy)
        return self._index.address

    def _failure(self, usual_cause: Exception) -> Exception:
        """htslib does not tell a bad file from a lack of file handles, but Python's open does."""
        self._path.open("rb").close()
        return usual_cause


def _chromosome_lengths(file: int) -> dict[str, int]:
    hts = _htslib()
    address = hts.sam_hdr_read(file)
    if not address:
        raise OSError("its header cannot be read")
    header = _Owned(address, hts.sam_hdr_destroy)
    numbers = range(hts.sam_hdr_nref(header.address))
    names = [os.fsdecode(hts.sam_hdr_tid2name(header.address, k)) for k in numbers]
    if len(set(names)) < len(names):
        raise OSError("its header names a chromosome twice")
    return {name: hts.sam_hdr_tid2len(header.address, k) for k, name in enumerate(names)}
