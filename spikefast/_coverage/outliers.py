"""`shape_outliers`: two scans, a calibrated cut-off, and where each change lies."""

from typing import Any

import numpy as np

from spikefast._coverage.cohort import Cohort
from spikefast._coverage.result import ShapeOutliers, describe_changes
from spikefast._coverage.scan import Scan
from spikefast._coverage.windows import FEWEST_POSITIONS, Windows, checked_exons
from spikefast._data.inputs import as_dataset
from spikefast._runtime.arrays import frozen
from spikefast._runtime.checks import check_between, check_count, check_dense_size
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.streams import Seed
from spikefast._runtime.text import some_of

FEWEST_SAMPLES = 5
FEWEST_READS = 5.0  # with fewer, losing them all is less than the smallest change
MOST_READS = 1e12
MOST_SUSPECTS = 0.25  # the share of samples that may have a change, and not make it a shared shape
SUSPECT = 5.0  # a score that would about be flagged


def shape_outliers(
    data: Any,
    exons: Any = None,
    *,
    alpha: float = 0.05,
    n_components: int | None = None,
    rng: Seed = 0,
    workers: int | None = None,
    backend: Backend = "fast",
) -> ShapeOutliers:
    """Find the samples in which an exon is skipped, an intron kept, or a stretch of a gene lost.

    Depth and the shapes that many samples share, such as degradation, are taken out. What remains
    is scanned for a stretch that is too high or too low.

    Parameters
    ----------
    data
        One gene from `io.read_coverage`, or samples x positions depths, in reads: neither logged
        nor normalised.
    exons
        The (start, stop) columns of each exon, counted from 0 and without the stop. The columns
        between them are introns. By default they are the gene's own, or all columns are one exon.
    alpha
        The level of the test: roughly the most that the chance may be of flagging any sample, in
        a gene where none has a change. It does not allow for testing many genes.
    n_components
        How many shared shapes to take out. By default it is the spike count, up to 10.
    rng, workers, backend
        As for `count_spikes`.

    Returns
    -------
    ShapeOutliers

    References
    ----------
    Choi, Jo, Zhao, Hoadley, Newman, Holt, Hayward, Love, Marron and Hayes (2021). SCISSOR: a
    framework for identifying structural changes in RNA transcripts. Nature Communications 12, 286.

    Examples
    --------
    >>> import spikefast as sf
    >>> depths, exons = sf.simulate.gene_coverage(40, rng=0)
    >>> depths[7, slice(*exons[3])] //= 5
    >>> found = sf.shape_outliers(depths, exons).outliers
    >>> found.sample.tolist(), found.feature.tolist()
    ([7], ['exon 4'])
    """
    context, alpha = Context.of(rng, workers, backend), check_between("alpha", alpha, 0, 1)
    gene = data if hasattr(data, "exons") and hasattr(data, "depths") else None
    matrix = as_dataset(data if gene is None else gene.depths, context, FEWEST_SAMPLES)
    n, d = matrix.shape
    check_dense_size(n, d)
    if d < FEWEST_POSITIONS:
        raise ValueError(f"a gene needs {FEWEST_POSITIONS} positions (columns), but this has {d}")
    if n_components is not None:
        check_count("n_components", n_components, least=0, most=n // 2)
    depths = matrix.rows(np.arange(n))
    if not 0 <= depths.min() <= depths.max() <= MOST_READS:
        matrix.refuse_non_finite()
        raise ValueError(
            f"depths are numbers of reads, from 0 to {MOST_READS:g}, but these run from "
            f"{depths.min():g} to {depths.max():g}. Pass them without a logarithm or centring"
        )
    exons = gene.exons if exons is None and gene is not None else exons
    exons = None if exons is None else frozen(checked_exons(exons, d))
    names = matrix.sample_names if gene is None else gene.samples
    names = tuple(range(n) if names is None else names)

    windows = Windows(np.array([[0, d]]) if exons is None else exons, d)
    binned = windows.averages(depths)
    exonic = binned[: windows.n_exonic]
    # The depth at which a typical read lies, which unused exons do not lower.
    is_deep = np.einsum("ij,ij->j", exonic, exonic) > FEWEST_READS * exonic.sum(axis=0)
    rows, notes = np.flatnonzero(is_deep), []
    if not is_deep.all():
        notes.append(
            f"Too few reads to test: {some_of([names[i] for i in np.flatnonzero(~is_deep)])}."
        )
    scores, pvalues, threshold = np.zeros(n), np.ones(n), np.inf
    n_shapes, flagged, places = 0, [], []
    if len(rows) < FEWEST_SAMPLES:
        notes.append(
            f"Nothing was tested, since fewer than {FEWEST_SAMPLES} samples have enough reads. "
            "Depths must be in reads, and not logged or scaled to a million."
        )
    else:
        with context.active():
            cohort = Cohort(np.ascontiguousarray(binned[:, rows]), windows, context)
            # A change that a few samples share would be a component, so they do not shape those.
            first = Scan(cohort, np.zeros_like(cohort.logs)).scores
            is_ordinary = first <= max(np.quantile(first, 1 - MOST_SUSPECTS), SUSPECT)
            shapes = cohort.shapes(is_ordinary, n_components)
            scan = Scan(cohort, cohort.fit(shapes))
            scores[rows], pvalues[rows] = scan.scores, scan.pvalues
            threshold, n_shapes = scan.threshold(alpha), shapes.shape[1]
            n_flagged = np.count_nonzero(scores > threshold)
            flagged = np.argsort(-scan.scores, kind="stable")[:n_flagged].tolist()
            places = [scan.place(i, binned[:, rows[i]]) for i in flagged]
    chosen, (first_bins, last_bins, folds) = rows[flagged], np.reshape(places, (-1, 3)).T
    found = {
        "sample": chosen,
        "start": windows.starts[first_bins.astype(np.intp)],
        "stop": windows.stops[last_bins.astype(np.intp) - 1],
        "log2_fold": folds,
        "score": scores[chosen],
        "pvalue": pvalues[chosen],
    }
    return ShapeOutliers(
        outliers=describe_changes(found, names, exons, getattr(gene, "positions", None)),
        scores=frozen(scores),
        threshold=threshold,
        n_components=n_shapes,
        too_shallow=frozen(np.flatnonzero(~is_deep)),
        samples=names,
        notes=tuple(notes),
        depths=frozen(depths),
        exons=exons,
        gene=getattr(gene, "gene", None),
        chromosome=getattr(gene, "chromosome", None),
    )
