"""Process-wide settings that make JAX start and run faster."""

import ctypes
import os
import platform

import jax
import platformdirs

# Options of glibc's mallopt, by number, with the values that we give them.
_MALLOC_OPTIONS = {
    -8: 1,  # M_ARENA_MAX: only the first arena can hold large blocks.
    -3: 2**27,  # M_MMAP_THRESHOLD: blocks larger than this would fragment the heap.
    -1: 2**30,  # M_TRIM_THRESHOLD: the heap keeps this much free.
    1: 0,  # M_MXFAST: small free blocks merge at once, and so do not fragment it.
}
_XLA_FLAGS = {
    "xla_gpu_enable_triton_gemm": "false",  # Tuning those kernels adds minutes to a compilation.
    "xla_cpu_prefer_vector_width": "512",  # Where the CPU has such vectors.
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
}


def set_xla_flags() -> None:
    """Adds our defaults for the flags that XLA_FLAGS does not name. JAX reads it as it starts."""
    given = os.environ.get("XLA_FLAGS", "")
    if given.strip() and not given.lstrip().startswith("-"):  # The name of a file of flags.
        return
    ours = [f"--{name}={value}" for name, value in _XLA_FLAGS.items() if name not in given]
    os.environ["XLA_FLAGS"] = " ".join([*ours, given]).strip()


def configure_compiler() -> None:
    """Sets XLA's flags, and keeps programs in the user's cache unless JAX has a place already."""
    set_xla_flags()
    if not jax.config.values["jax_compilation_cache_dir"]:
        folder = platformdirs.user_cache_path("set-jax") / "compiled"
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def keep_freed_memory() -> None:
    """Stops glibc from unmapping XLA's CPU scratch space after each step.

    Faulting it in again can double the time of a step. Call this before JAX starts its threads.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)
