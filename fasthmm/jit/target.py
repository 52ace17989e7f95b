"""What the CPU that kernels are compiled for can hold in its registers.

Only the shapes of register blocks follow it. No array's shape does, so pickles open anywhere.
"""

import numba
from llvmlite import binding


def _features() -> list[str]:
    """The features that Numba gives LLVM, each with a plus or a minus."""
    features: str | None = numba.config.CPU_FEATURES
    if features is None:
        try:
            features = binding.get_host_cpu_features().flatten() if numba.config.ENABLE_AVX else ""
        except RuntimeError:
            features = ""
    return features.split(",")


IS_X86 = binding.get_process_triple().startswith("x86_64")
#: 32 registers of eight values. AVX2's and NEON's registers hold a quarter as many values in all.
HAS_AVX512 = "+avx512f" in _features()
