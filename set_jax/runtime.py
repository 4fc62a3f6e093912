"""Process-wide settings that make JAX start and run faster."""

import ctypes
import platform

import jax
import platformdirs

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def cache_compilations() -> None:
    """Keeps compiled programs in the user's cache, unless JAX has been given a place already."""
    if not jax.config.jax_compilation_cache_dir:
        folder = platformdirs.user_cache_path("set-jax") / "compiled"
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def keep_freed_memory() -> None:
    """Stops glibc from unmapping XLA's CPU scratch space after each step.

    Faulting it in again takes a third of a training step. Call this before JAX starts its threads.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_M_ARENA_MAX, 1), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, -1)):
            ctypes.CDLL(None).mallopt(option, value)
