"""Installs the top-level `gin/` folder inside the package; the rest is in pyproject.toml."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["set_jax", "set_jax.*"]), "set_jax.gin"],
    package_dir={"set_jax.gin": "gin"},
    package_data={"set_jax": ["py.typed", "models/*/*"], "set_jax.gin": ["*.gin"]},
)
