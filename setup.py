"""Builds the compiled modules. Everything else is declared in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# gcc vectorises square roots only without errno, selections only without traps, and marked loops
# only with -fopenmp-simd, which links no OpenMP runtime. None of these changes a result.
FLAGS = ["-fno-math-errno", "-fno-trapping-math", "-fopenmp-simd", "-g0"]

# `make sanitize` builds with bounds checks and the address and undefined-behaviour sanitizers.
CHECKED = os.environ.get("SPIKEFAST_CHECKED") == "1"
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if CHECKED else []
if CHECKED:
    FLAGS += ["-g1", "-fno-wrapv", *SANITIZERS]


def paths(folder: str, pattern: str) -> list[str]:
    return sorted(path.as_posix() for path in Path(folder).rglob(pattern))


def extension(source: str) -> Extension:
    name = source.removesuffix(".pyx").replace("/", ".")
    vector_loops = paths("csrc", "*.c") if name.endswith("._simd") else []
    level = "-O3"
    if CHECKED:  # optimizing Cython's long output would cost more time than its tests save
        level = "-O1" if vector_loops else "-O0"
    return Extension(
        name,
        [source, *vector_loops],
        include_dirs=["csrc"],
        depends=paths("csrc", "*.h"),
        extra_compile_args=[level, *FLAGS],
        extra_link_args=SANITIZERS,
    )


setup(
    ext_modules=cythonize(
        [extension(source) for source in paths("spikefast", "*.pyx")],
        build_dir="build/checked" if CHECKED else "build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "show_performance_hints": not CHECKED,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
