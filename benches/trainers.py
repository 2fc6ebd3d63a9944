"""The papers' trainers: time for an epoch, against the same in JAX."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import pounet
from functions import Array
from measure import print_head, print_row, timed
from waveforms import triangle

DEPTH, WIDTH, CELLS, DEGREE, BATCH, ROWS = 10, 8, 16, 2, 128, 2048


def jax_run(trainer: str, x: Array, y: Array, judges: Array | None, epochs: int) -> Callable[[], Any]:
    """A compiled run of so many epochs, which gives the same losses by epoch as ours does."""
    import jax
    import jax.numpy as jnp
    import optax

    jax.config.update("jax_enable_x64", True)
    rng, optimiser = np.random.default_rng(0), optax.adam(0.05 if trainer == "adam" else 0.001)
    shapes = [(1, WIDTH)] + [(WIDTH, WIDTH)] * (DEPTH - 1) + [(WIDTH, CELLS)]
    layers = [(jnp.asarray(0.2 * rng.normal(size=shape)), jnp.zeros(shape[1])) for shape in shapes]
    x, y, coefficients = jnp.asarray(x), jnp.asarray(y), jnp.asarray(rng.normal(size=(DEGREE + 1, CELLS)))

    def partition(layers: Any, x: Any) -> Any:
        hidden = jax.nn.relu(x[:, None] @ layers[0][0] + layers[0][1])
        for weights, bias in layers[1:-1]:
            hidden = hidden + jax.nn.relu(hidden @ weights + bias)
        return jax.nn.softmax(hidden @ layers[-1][0] + layers[-1][1])

    def basis(x: Any) -> Any:
        return jnp.stack([x**power for power in range(DEGREE + 1)], axis=1)

    def misfit(weights: Any, coefficients: Any, x: Any, y: Any) -> Any:
        return jnp.mean((jnp.sum(weights * (basis(x) @ coefficients), axis=1) - y) ** 2)

    def loss(net: Any, x: Any, y: Any) -> Any:
        return misfit(partition(net[0], x), net[1], x, y)

    def judged(net: Any) -> Any:
        return 0.0 if judges is None else loss(net, judges[0], judges[1])

    def moved(trained: Any, state: Any, gradient: Any) -> Any:
        step, state = optimiser.update(gradient, state)
        return optax.apply_updates(trained, step), state

    def adam_step(carry: Any, rows: Any) -> Any:
        value, gradient = jax.value_and_grad(loss)(carry[0], x[rows], y[rows])
        return moved(*carry, gradient), value

    def adam_epoch(carry: Any, order: Any) -> Any:
        carry, losses = jax.lax.scan(adam_step, carry, order.reshape(-1, BATCH))
        return carry, (losses.mean(), judged(carry[0]))

    def lsgd_epoch(carry: Any, _: Any) -> Any:
        weights, backward = jax.vjp(partial(partition, x=x), carry[0])
        design = (basis(x)[:, :, None] * weights[:, None, :]).reshape(ROWS, -1)
        factor = jax.scipy.linalg.cho_factor(design.T @ design + 0.1 * jnp.eye(design.shape[1]))
        solved = jax.scipy.linalg.cho_solve(factor, design.T @ y).reshape(DEGREE + 1, CELLS)
        value, pulls = jax.value_and_grad(misfit)(weights, solved, x, y)
        return moved(*carry, backward(pulls)[0]), (value, judged((carry[0], solved)))

    # The shuffles are made beforehand, since JAX's own would take longer than an epoch's steps.
    orders = jnp.asarray(rng.permuted(np.tile(np.arange(ROWS), (epochs, 1)), axis=1))
    epoch, start = (adam_epoch, (layers, coefficients)) if trainer == "adam" else (lsgd_epoch, layers)
    run = jax.jit(lambda start, orders: jax.lax.scan(epoch, (start, optimiser.init(start)), orders))
    jax.block_until_ready(run(start, orders))
    return lambda: jax.block_until_ready(run(start, orders))


def trainers(threads: int) -> None:
    wave = partial(triangle, p=4, power=2)
    x, fresh, epochs = np.linspace(0, 1, ROWS), np.random.default_rng(0).random(ROWS), 1000
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[:threads])  # JAX sizes its pool by this.
    columns = ["ms an epoch", "JAX", "faster by", "JAX, with no validation loss", "faster by"]
    print_head(f"The papers' trainers, on {threads} thread(s)", "trainer", *columns)
    for trainer, knobs in [("adam", {"learning_rate": 0.05}), ("lsgd", {"learning_rate": 0.001})]:
        knobs |= {"partition": "resnet", "basis": "taylor", "cells": CELLS, "degree": DEGREE}
        knobs |= {"validation": (fresh, wave(fresh)), "epochs": epochs, "threads": threads}
        judges = [np.stack([fresh, wave(fresh)]), None]
        runs = [partial(pounet.fit, x, wave(x), trainer=trainer, **knobs)]
        runs += [jax_run(trainer, x, wave(x), rows, epochs) for rows in judges]
        ours, *peers = 1000 * np.min([[timed(run)[1] for run in runs] for _ in range(3)], axis=0) / epochs
        cells = [cell for peer in peers for cell in (f"{peer:.2f}", f"{peer / ours:.1f}×")]
        print_row([trainer, f"{ours:.3f}", *cells])
    os.sched_setaffinity(0, cores)
