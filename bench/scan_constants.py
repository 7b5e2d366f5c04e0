"""Switch off each constant of `shape_outliers` in turn, and name a test that then fails."""

import contextlib
import io
import multiprocessing
import pkgutil
import sys
from importlib import import_module
from pathlib import Path

import pytest

from spikefast import _coverage

TESTS = Path(__file__).parents[1] / "tests"
# Each with a value that takes its rule away.
SWITCHED_OFF = {
    "FEWEST_READS": 0.0,
    "LONGEST_STACK": 0,
    "MOST_LEFT_OUT": 0.0,
    "HIGH_SCORE": 0.0,
    "LARGEST_LOGARITHM": 0,
    "SMALLEST_DISPERSION": 0.0,
    "PSEUDOCOUNT": 0.5,
    "INTRON_SHARE": 0.0,
    "RARELY_USED": 0.0,
    "WELL_COVERED": 0.0,
    "LOWEST_LEVEL": 0.0,
    "N_TREND_BLOCKS": 10**6,
    "COMMON_QUANTILE": 1.0,
    "MOST_TIMES_COMMON": 1e6,
    "HUBER_CUT": 1e6,
    "EXTRA_VARIANCE": 0.0,
    "SMALLEST_STEP": 0.0,
    "SMALLEST_BROAD": 1e6,
    "SMALLEST_RETAINED": 1e6,
    "TAIL_DEGREES": 10**6,
    "LONGEST_EXON_RUN": 1,
    "SHORT_EXON_BINS": 10**6,
    "N_PARTS": 1,
    "MOST_OF_AN_INTRON": 0.0,
    "RAISED": 0.0,
    "SMALLEST_FOLD": 1.0,
    "LONGEST_PSEUDO_EXON": 1,
    "BACKGROUND_MARGIN": 0.0,
    "SMALLEST_SHARE": 0.0,
    "STRAY_RATE": 0.0,
    "PRIOR_VARIANCE": 1e-3,
    "PRIOR_WEIGHT": 1e-3,
    "MOST_CARRIERS": 1000,
    "LARGEST_CARRIER_SHARE": 0.9,
    "CROWDED_FRAGMENTS": 1e9,
}


class FirstFailure:
    name = "NONE"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self.name = report.nodeid.partition("::")[2]


def failing_test(constant: str) -> str:
    for found in pkgutil.iter_modules(_coverage.__path__):
        module = import_module(f"{_coverage.__name__}.{found.name}")
        if hasattr(module, constant):
            setattr(module, constant, SWITCHED_OFF[constant])
    failure = FirstFailure()
    paths = [str(TESTS / "outliers"), str(TESTS / "alignments" / "test_splicing.py")]
    with contextlib.redirect_stdout(io.StringIO()):
        pytest.main(["--exitfirst", "--tb=no", "-p", "no:cacheprovider", *paths], [failure])
    return failure.name


def main() -> None:
    constants = sys.argv[1:] or list(SWITCHED_OFF)
    needless = []
    with multiprocessing.Pool(maxtasksperchild=1) as pool:
        for constant, test in zip(constants, pool.imap(failing_test, constants), strict=True):
            print(f"{constant:24}{test}", flush=True)
            needless += [constant] * (test == FirstFailure.name)
    if needless:
        sys.exit(f"No test needs {', '.join(needless)}")


if __name__ == "__main__":
    main()
