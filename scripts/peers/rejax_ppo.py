"""Rejax's PPO, with gymnax's environment compiled into its loop."""

import jax
from protocol import SteadyStateTimer, print_result, read_job
from rejax import PPO

# Rejax normally compiles a whole run into one call. At this many iterations a call, the dispatch cost is negligible.
ITERATIONS_PER_CALL = 4


def main():
    job = read_job()
    agent_kwargs = {"hidden_layer_sizes": job["hidden"], "activation": "relu"}
    algorithm = PPO.create(env=job["env"], agent_kwargs=agent_kwargs, **job["settings"])
    timer = SteadyStateTimer(job["time"])
    state = algorithm.init_state(jax.random.PRNGKey(job["seed"]))

    def run_iterations(state):
        # This is the inner loop of `PPO.train`, without the evaluation that follows it there.
        return jax.lax.fori_loop(0, ITERATIONS_PER_CALL, lambda _, state: algorithm.train_iteration(state), state)

    # The initial state has weakly typed scalars, which would cause a second compilation.
    state = jax.tree.map(lambda leaf: jax.numpy.array(leaf, jax.numpy.result_type(leaf)), state)
    run_compiled = jax.jit(run_iterations)

    def run_round():
        nonlocal state
        state = jax.block_until_ready(run_compiled(state))
        return int(state.global_step)

    print_result(timer.time_rounds(run_round))


if __name__ == "__main__":
    main()
