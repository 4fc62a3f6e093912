"""Recurrences that run forwards and backwards at once, over padded sequences.

Arrays lead with time, then direction, then the batch.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PyTree

from set_jax.t5 import ops
from set_jax.t5.config import Precision

Kernels = dict[str, Float[Array, "direction inputs outputs"]]
Multiply = Callable[[str, Array], Array]  # By the kernel of that name, which a step uses once.
Step = Callable[[Multiply, PyTree, PyTree, PyTree], tuple[PyTree, PyTree]]


def multiply(
    inputs: Float[Array, "direction *rows inputs"],
    kernel: Float[Array, "direction inputs outputs"],
    dtype: Precision,
) -> Float[Array, "direction *rows outputs"]:
    rows = inputs.reshape(len(inputs), -1, inputs.shape[-1])
    return ops.contract("dni,dio->dno", rows, kernel, dtype).reshape(*inputs.shape[:-1], -1)


def turn_second(
    sequences: Float[Array, "time 2 batch *rest"], lengths: Int[Array, " batch"]
) -> Float[Array, "time 2 batch *rest"]:
    """Reverses the second direction. Padding stays last, where it affects nothing."""
    times = jnp.arange(len(sequences))[:, None]
    turned = jnp.where(times < lengths, lengths - 1 - times, times)
    order = jnp.stack([jnp.broadcast_to(times, turned.shape), turned], axis=1)
    return _permuted(sequences, order.reshape(*order.shape, *[1] * (sequences.ndim - 3)))


@jax.custom_vjp
def _permuted(sequences: Array, order: Array) -> Array:
    """The order is its own inverse, so the gradient needs no scatter."""
    return jnp.take_along_axis(sequences, order, axis=0, mode="promise_in_bounds")


_permuted.defvjp(
    lambda sequences, order: (_permuted(sequences, order), order),
    lambda order, cotangent: (_permuted(cotangent, order), None),
)


@partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def scan(
    step: Step, dtype: Precision, kernels: Kernels, constants: PyTree, state: PyTree, inputs: PyTree
) -> PyTree:
    """The outputs of `step(multiply, constants, state, input) -> state, output` over time.

    Plain differentiation would add to each kernel's gradient at every step, which costs more
    than the step. This one makes each gradient in a single product, afterwards.
    """
    return _scan(step, dtype, kernels, constants, state, inputs, {})[0]


def _scan(
    step: Step,
    dtype: Precision,
    kernels: Kernels,
    constants: PyTree,
    state: PyTree,
    inputs: PyTree,
    probes: dict[str, Array],
) -> tuple[PyTree, dict[str, Array]]:
    """Also returns what each kernel multiplied. Probes of zeros catch the products' gradients."""
    rounded = {name: kernel.astype(dtype) for name, kernel in kernels.items()}

    def advance(state: PyTree, now: tuple[PyTree, dict[str, Array]]) -> tuple[PyTree, PyTree]:
        factors: dict[str, Array] = {}

        def by_kernel(name: str, factor: Array) -> Array:
            factors[name] = factor.astype(dtype)
            return multiply(factor, rounded[name], dtype) + now[1].get(name, 0)

        state, outputs = step(by_kernel, constants, state, now[0])
        return state, (outputs, factors)

    return jax.lax.scan(advance, state, (inputs, probes))[1]


def _scan_forward(
    step: Step, dtype: Precision, kernels: Kernels, *others: PyTree
) -> tuple[PyTree, tuple]:
    run = partial(_scan, step, dtype, kernels)
    probes = {
        name: jnp.zeros((*factor.shape[:-1], kernels[name].shape[-1]))
        for name, factor in jax.eval_shape(run, *others, {})[1].items()
    }
    outputs, pull_back, factors = jax.vjp(run, *others, probes, has_aux=True)
    return outputs, (pull_back, factors)


def _scan_backward(step: Step, dtype: Precision, saved: tuple, cotangent: PyTree) -> tuple:
    pull_back, factors = saved
    *others, to_products = pull_back(cotangent)

    def rows(array: Array) -> Array:
        return array.swapaxes(0, 1).reshape(array.shape[1], -1, array.shape[-1])

    to_kernels = {
        name: ops.contract("dni,dno->dio", rows(factor), rows(to_products[name]), dtype)
        for name, factor in factors.items()
    }
    return to_kernels, *others


scan.defvjp(_scan_forward, _scan_backward)
