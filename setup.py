"""Builds the compiled modules: the shared ones once, and each set of loops once per vector target."""

import os
import re
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import Cython
import numpy
from Cython.Build.Dependencies import create_dependency_tree
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.modified import newer_group

NATIVE = Path("convfast/_native")
PLATFORM = sysconfig.get_platform()
CHECKED = os.environ.get("CONVFAST_BOUNDS_CHECKS") == "1"
# Generated C++ suits only the versions and directives that made it.
GENERATED = Path(f"build/cython-{Cython.__version__}-numpy-{numpy.__version__}{'-checked' * CHECKED}")
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "infer_types": True,
    "cdivision": True,
    "auto_pickle": False,
    "binding": False,
    "freethreading_compatible": True,
}

# A build for macOS may be for several processors at once.
PROCESSORS = set(re.findall(r"-arch\s+(\S+)", os.environ.get("ARCHFLAGS", ""))) or (
    {"arm64", "x86_64"} if PLATFORM.endswith("universal2") else {PLATFORM.rpartition("-")[2]}
)
AVX2_FLAGS = ["-mavx2", "-mfma"]
TARGET_FLAGS = {"baseline": []}
if PROCESSORS & {"x86_64", "amd64"}:
    TARGET_FLAGS.update(avx2=AVX2_FLAGS, avx512=[*AVX2_FLAGS, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"])
TARGETS = [name for name in TARGET_FLAGS if name in os.environ.get("CONVFAST_BUILD_TARGETS", name).split()]

# GCC's own AVX-512 headers trip its warning about uninitialised values. Clang warns of GCC's options, and of each
# inline helper that a module leaves unused.
QUIET_FLAGS = [
    "-Wno-psabi",
    "-Wno-maybe-uninitialized",
    "-Wno-unknown-warning-option",
    "-Wno-unused-command-line-argument",
    "-Wno-unused-function",
]
# Register tiles are loops with constant bounds, which must unroll completely for their arrays to become registers.
LOOP_FLAGS = ["-O3", "--param=max-completely-peel-times=32", "--param=max-completely-peeled-insns=4000"]


def compiler_flags(target, is_msvc):
    """For a vector target's loops, or with None for a shared module."""
    if is_msvc:
        arch = [] if target in (None, "baseline") else [f"/arch:{target.upper()}"]
        return ["/std:c++17", *arch, *(["/DCYTHON_INLINE=__forceinline"] if target else [])]
    flags = ["-std=c++17", "-g1" if CHECKED else "-g0", "-fno-wrapv", *QUIET_FLAGS]
    if target is None:
        return [*flags, "-O1" if CHECKED else "-O2"]
    flags += ["-O1"] if CHECKED else LOOP_FLAGS
    flags += ["-ffp-contract=fast", "-DCYTHON_INLINE=inline __attribute__((always_inline))"]
    for flag in TARGET_FLAGS[target]:
        flags += ["-Xarch_x86_64", flag] if len(PROCESSORS) > 1 else [flag]
    if PLATFORM.startswith("win"):  # MinGW hides M_PI from strict C++, and does not align the stack for wide vectors
        flags += ["-D_USE_MATH_DEFINES", "-Wa,-muse-unaligned-vector-move"]
    return flags


class Module(Extension):
    """A Cython source, compiled for one vector target or for none."""

    def __init__(self, source, target=None):
        self.source, self.target = source, target
        self.cython_name = ".".join((source.parent if target else source.with_suffix("")).parts)
        self.translation = GENERATED / f"{self.cython_name}.cpp"
        name = f"{self.cython_name}_{target}" if target else self.cython_name
        super().__init__(
            name,
            [source.as_posix()],
            language="c++",
            include_dirs=[NATIVE.as_posix(), numpy.get_include()],
            define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"), ("CHECKED_BUILD", str(int(CHECKED)))],
        )

    def translate(self):
        """Run Cython, in a process of its own so that several can run at once."""
        directives = ",".join(f"{name}={value}" for name, value in DIRECTIVES.items())
        options = ["--cplus", "-I.", f"-X{directives}", f"--module-name={self.cython_name}", f"-o{self.translation}"]
        subprocess.run([sys.executable, "-m", "cython", *options, self.source], check=True)

    def compiled_source(self):
        """The targets share one translation, which each includes under its own name."""
        if not self.target:
            return self.translation
        stub, family = GENERATED / f"{self.name}.cpp", self.source.parent.name
        if not stub.exists():
            stub.write_text(
                f'#define PyInit_{family} PyInit_{family}_{self.target}\n#include "{self.translation.name}"\n'
            )
        return stub


class Build(build_ext):
    """Translates and compiles what has changed, on every core."""

    def finalize_options(self):
        if self.editable_mode:  # pip's own folder is new each time, so everything would be compiled again
            self.build_lib = f"build/lib.{PLATFORM}-{sys.implementation.cache_tag}"
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def build_extensions(self):
        GENERATED.mkdir(parents=True, exist_ok=True)
        tree = create_dependency_tree()
        stale = {
            module.translation: module
            for module in self.extensions
            if newer_group(["setup.py", *tree.all_dependencies(str(module.source))], module.translation)
        }
        with ThreadPoolExecutor(self.parallel) as pool:
            list(pool.map(Module.translate, stale.values()))
        for module in self.extensions:
            module.sources = [module.compiled_source().as_posix()]
            module.depends = [module.translation.as_posix(), (NATIVE / "simd.h").as_posix()]
            module.extra_compile_args = compiler_flags(module.target, self.compiler.compiler_type == "msvc")
        super().build_extensions()


# The loops take longest, so they go first, and the short modules even out the end.
extensions = [Module(source, target) for source in sorted(NATIVE.glob("*/module.pxi")) for target in TARGETS]
extensions += [Module(source) for source in sorted(NATIVE.parent.rglob("*.pyx"))]

setup(
    ext_modules=extensions,
    cmdclass={"build_ext": Build},
)
