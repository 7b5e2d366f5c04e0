"""Builds the compiled modules. Everything else is declared in pyproject.toml."""

import os
from importlib.resources import files
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# gcc vectorises square roots only without errno, selections only without traps, and marked loops
# only with -fopenmp-simd, which links no OpenMP runtime. None of these changes a result.
GCC_FLAGS = ["-fno-math-errno", "-fno-trapping-math", "-fopenmp-simd", "-g0"]
MSVC_FLAGS = ["/std:c11"]  # for `restrict` and `_Pragma`

# `make sanitize` builds with bounds checks and the address and undefined-behaviour sanitizers.
CHECKED = os.environ.get("SPIKEFAST_CHECKED") == "1"
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if CHECKED else []
if CHECKED:
    GCC_FLAGS += ["-g1", "-fno-wrapv", *SANITIZERS]
GENERATED = Path("build/checked" if CHECKED else "build/cython")


class BuildWithFlags(build_ext):
    """Chooses the flags once the compiler is known. clang and MinGW take gcc's."""

    def build_extension(self, ext: Extension) -> None:
        if self.compiler.compiler_type == "msvc":
            ext.extra_compile_args = MSVC_FLAGS
        else:
            level = "-O3"
            if CHECKED:  # optimizing Cython's long output would cost more time than its tests save
                level = "-O1" if ext.name.endswith("._simd") else "-O0"
            ext.extra_compile_args = [level, *GCC_FLAGS]
            ext.extra_link_args = SANITIZERS
        super().build_extension(ext)


def declare_blas_int() -> None:
    """Write `_blas_int.pxd`. scipy names its BLAS's integer from 1.18. Before, it is int."""
    declarations = files("scipy").joinpath("linalg/cython_blas.pxd").read_text("utf-8")
    if "blas_int" in declarations:
        line = "from scipy.linalg.cython_blas cimport blas_int\n"
    else:
        line = "ctypedef int blas_int\n"
    path = GENERATED / "_blas_int.pxd"
    if not path.exists() or path.read_text("utf-8") != line:  # a new date would force a rebuild
        GENERATED.mkdir(parents=True, exist_ok=True)
        path.write_text(line, "utf-8")


def paths(folder: str, pattern: str) -> list[str]:
    return sorted(path.as_posix() for path in Path(folder).rglob(pattern))


def extension(source: str) -> Extension:
    name = source.removesuffix(".pyx").replace("/", ".")
    vector_loops = paths("csrc", "*.c") if name.endswith("._simd") else []
    headers = paths("csrc", "*.h")
    return Extension(name, [source, *vector_loops], include_dirs=["csrc"], depends=headers)


declare_blas_int()
setup(
    ext_modules=cythonize(
        [extension(source) for source in paths("spikefast", "*.pyx")],
        build_dir=str(GENERATED),
        include_path=[".", str(GENERATED)],
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "show_performance_hints": not CHECKED,
        },
    ),
    cmdclass={"build_ext": BuildWithFlags},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
