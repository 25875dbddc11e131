"""Builds the compiled modules: the shared ones once, and each set of loops once per vector target."""

import os
import sysconfig
from pathlib import Path

import Cython
import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

NATIVE = Path("convfast/_native")
MSVC = sysconfig.get_platform().startswith("win")
X86 = (os.environ.get("ARCHFLAGS") or sysconfig.get_platform()).endswith(("x86_64", "amd64"))
CHECKED = os.environ.get("CONVFAST_BOUNDS_CHECKS") == "1"
# Generated C++ suits only the versions and directives that made it.
GENERATED = Path(f"build/cython-{Cython.__version__}-numpy-{numpy.__version__}{'-checked' * CHECKED}")

TARGET_FLAGS = {"baseline": []}
if X86 and MSVC:
    TARGET_FLAGS.update(avx2=["/arch:AVX2"], avx512=["/arch:AVX512"])
elif X86:
    TARGET_FLAGS["avx2"] = ["-mavx2", "-mfma"]
    TARGET_FLAGS["avx512"] = [*TARGET_FLAGS["avx2"], "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]

COMMON_FLAGS = ["/std:c++17"] if MSVC else ["-std=c++17", "-g1" if CHECKED else "-g0", "-fno-wrapv", "-Wno-psabi"]
# Register tiles are loops with constant bounds, which must unroll completely for their arrays to become registers.
UNROLL_FLAGS = ["--param=max-completely-peel-times=32", "--param=max-completely-peeled-insns=4000"]
# GCC's own AVX-512 headers trip its warning about uninitialised values. Clang warns of GCC's options, and of each
# inline helper that a module leaves unused.
QUIET_FLAGS = [
    "-Wno-maybe-uninitialized",
    "-Wno-unknown-warning-option",
    "-Wno-unused-command-line-argument",
    "-Wno-unused-function",
]
LOOP_FLAGS = [] if MSVC else [*(["-O1"] if CHECKED else ["-O3", *UNROLL_FLAGS]), "-ffp-contract=fast", *QUIET_FLAGS]
FORCE_INLINE = ("CYTHON_INLINE", "__forceinline" if MSVC else "inline __attribute__((always_inline))")


def extension(name, source, flags, macros=()):
    return Extension(
        name,
        [source.as_posix()],
        language="c++",
        include_dirs=[NATIVE.as_posix(), numpy.get_include()],
        depends=[(NATIVE / "simd.h").as_posix()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"), ("CHECKED_BUILD", str(int(CHECKED))), *macros],
        extra_compile_args=[*COMMON_FLAGS, *flags],
    )


def per_target(folder):
    """One extension per target from `folder/module.pxi`, through stubs: cythonize wants a source file for each."""
    GENERATED.mkdir(parents=True, exist_ok=True)
    for target, flags in TARGET_FLAGS.items():
        stub = GENERATED / f"{folder.name}_{target}.pyx"
        if not stub.exists():
            stub.write_text(f'include "{folder.as_posix()}/module.pxi"\n')
        yield extension(f"convfast._native.{stub.stem}", stub, [*LOOP_FLAGS, *flags], [FORCE_INLINE])


extensions = [each for module in sorted(NATIVE.glob("*/module.pxi")) for each in per_target(module.parent)]
extensions += [
    extension(".".join(source.with_suffix("").parts), source, [] if MSVC else ["-O2", *QUIET_FLAGS])
    for source in sorted(NATIVE.parent.rglob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir=GENERATED.as_posix(),
        include_path=["."],
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "infer_types": True,
            "cdivision": True,
            "auto_pickle": False,
            "binding": False,
            "freethreading_compatible": True,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
