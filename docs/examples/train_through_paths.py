"""Train a small network to predict edge costs from terrain, given only the paths taken."""

import jax
import jax.numpy as jnp
import optax

import jaxinv as ji

grid = ji.sets.Paths.grid(5, 5)
terrain_key, first_key, second_key = jax.random.split(jax.random.key(0), 3)
terrain = jax.random.normal(terrain_key, (640, grid.dim, 3))
true_costs = jnp.abs(terrain[..., 0]) + jax.nn.relu(terrain[..., 1] - terrain[..., 2])
taken = jax.vmap(grid.argmax)(-true_costs)


def network(weights, terrain):
    values = jax.nn.relu(terrain @ weights[0]) @ weights[1]
    # The loss is 0 at c = 0, so fix the scale.
    return (values - values.mean()) / values.std()


def loss(weights, terrain, path):
    return ji.suboptimality_loss(network(weights, terrain), grid, path)


@jax.jit
def train(weights, state):
    mean_loss = jax.grad(
        lambda w: jax.vmap(loss, (None, 0, 0))(w, terrain[:512], taken[:512]).mean()
    )
    updates, state = optimizer.update(mean_loss(weights), state)
    return optax.apply_updates(weights, updates), state


@jax.jit
def excess_cost(weights):
    """How much more our paths cost than the best, on terrain that was held out."""
    paths = jax.vmap(lambda one: grid.argmax(network(weights, one)))(terrain[512:])
    return jnp.sum(paths * true_costs[512:]) / jnp.sum(taken[512:] * true_costs[512:]) - 1


weights = jax.random.normal(first_key, (3, 16)), jax.random.normal(second_key, (16,))
optimizer = optax.adam(0.05)
state, before = optimizer.init(weights), excess_cost(weights)
for _ in range(200):
    weights, state = train(weights, state)
after = excess_cost(weights)
print(f"Excess cost of our paths: {before:.1%} before training, {after:.2%} after")
