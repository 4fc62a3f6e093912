"""Installs the top-level `gin/` and `tasks/` inside the package; the rest is in pyproject.toml.

Under T5X's scripts, a bare `import tasks` would find T5X's own module of that name.
"""

from setuptools import find_packages, setup

setup(
    packages=[
        *find_packages(include=["set_jax", "set_jax.*"]),
        *("set_jax.gin", "set_jax.gin.t5x", "set_jax.tasks", "set_jax.tasks.t5x"),
    ],
    package_dir={"set_jax.gin": "gin", "set_jax.tasks": "tasks"},
    package_data={
        "set_jax": ["py.typed", "models/*/*"],
        "set_jax.data": ["*.tsv"],
        "set_jax.output": ["*.html", "*.css"],
        "set_jax.gin": ["*.gin"],
        "set_jax.gin.t5x": ["*.gin"],
    },
)
