"""JAX, with a whole epoch as `jit` over `scan`. Adam is written out, which spares an import."""

import itertools
import time

import jax
import jax.numpy as jnp
import numpy as np
from job import muon_step, read_job, report, scored_rows, shares


@jax.jit
def logits(layers, x):
    for weights, biases in layers[:-1]:
        x = jax.nn.relu(x @ weights + biases)
    return x @ layers[-1][0] + layers[-1][1]


def loss(layers, x, y):
    targets = (
        jax.nn.one_hot(y, job.widths[-1]) * (1 - job.smoothing) + job.smoothing / job.widths[-1]
    )
    return -(jax.nn.log_softmax(logits(layers, x)) * targets).sum(1).mean()


def epoch(state, x, y, batches, rates):
    def step(state, batch):
        (layers, mean, square, count), (rows, lr) = state, batch
        grads, count = jax.grad(loss)(layers, x[rows], y[rows]), count + 1
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, grads)
        beta = 0.95 if job.muon else 0.999
        square = jax.tree.map(lambda v, g: beta * v + (1 - beta) * g * g, square, grads)
        unbias = jnp.sqrt(1 - beta**count) / (1 - 0.9**count)
        moves = jax.tree.map(lambda m, v: unbias * m / (jnp.sqrt(v) + 1e-8), mean, square)
        for index in range(len(layers) - 1 if job.muon else 0):
            ahead = 0.1 * grads[index][0] + 0.9 * mean[index][0]
            moves[index] = muon_step(ahead, *ahead.shape), moves[index][1]
        layers = jax.tree.map(lambda w, move: w - lr * move, layers, moves)
        return (layers, mean, square, count), None

    return jax.lax.scan(step, state, (batches, rates))[0]


job = read_job()
rng = np.random.default_rng(job.seed)
layers = [
    (
        (rng.random((n_in, n_out), np.float32) * 2 - 1) * (6 / n_in) ** 0.5,
        np.zeros(n_out, np.float32),
    )
    for n_in, n_out in itertools.pairwise(job.widths)
]
zeros = jax.tree.map(np.zeros_like, layers)
state = jax.device_put((layers, zeros, jax.tree.map(np.copy, zeros), np.float32(0)))
x, y, steps = jax.device_put(job.x), jax.device_put(job.y), len(job.x) // job.batch
rates = (job.lr * shares(job)).astype(np.float32).reshape(job.epochs, -1)[:, :steps]


def batches():
    return rng.permutation(len(x))[: steps * job.batch].reshape(steps, -1).astype(np.int32)


def accuracy():
    rows, labels = scored_rows(job)
    return (np.asarray(logits(state[0], rows)).argmax(1) == labels).mean()


# Compiling counts towards the whole command, but not towards the loop.
compiled = jax.jit(epoch, donate_argnums=0).lower(state, x, y, batches(), rates[0]).compile()
start, epochs = time.perf_counter(), 0
while epochs < job.epochs and not (epochs and job.goal and accuracy() >= job.goal):
    state = compiled(state, x, y, batches(), rates[epochs])
    epochs += 1
jax.block_until_ready(state)
seconds = time.perf_counter() - start
np.savez("model.npz", *jax.tree.leaves(state[0]))
report(seconds, epochs, accuracy())
