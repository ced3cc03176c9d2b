"""The families of processors that kernels are compiled for. Code for a family runs on all its members."""

import functools
import os
import platform
from typing import NamedTuple


class Family(NamedTuple):
    name: str
    llvm_name: str
    features: frozenset[str]  # What a processor must have.


_SSE = {"cx16", "popcnt", "sse3", "sse4.1", "sse4.2", "ssse3"}
_AVX2 = frozenset(_SSE | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"})
_AVX512 = _AVX2 | {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}
_X86 = (
    Family("avx512", "x86-64-v4", _AVX512),
    Family("avx2", "x86-64-v3", _AVX2),
    Family("baseline", "x86-64", frozenset()),
)
_OTHERS = (Family("baseline", "generic", frozenset()),)

FAMILIES = _X86 if platform.machine().lower() in ("x86_64", "amd64") else _OTHERS
"""Those of this machine's architecture, fastest first."""


@functools.cache
def usable_families() -> list[Family]:
    """Those whose code this processor runs, fastest first. HORNBEAM_PROCESSOR names the first to consider."""
    import llvmlite.binding as llvm

    names = [family.name for family in FAMILIES]
    first = os.environ.get("HORNBEAM_PROCESSOR") or names[0]
    if first not in names:
        raise ValueError(f"HORNBEAM_PROCESSOR must be one of {', '.join(names)}, not {first!r}.")
    present = llvm.get_host_cpu_features() if FAMILIES is _X86 else {}
    return [family for family in FAMILIES[names.index(first) :] if all(map(present.get, family.features))]
