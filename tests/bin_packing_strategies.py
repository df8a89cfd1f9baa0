"""Hypothesis strategies for bin packing."""

from hypothesis import strategies as st


@st.composite
def env_configs(draw, max_size_margin=0, max_step_limit=25):
    """No item exceeds the capacity minus `max_size_margin`. The probabilities sum to exactly 1, as or-gym requires."""
    capacity = draw(st.integers(2, 14))
    probabilities = draw(st.sampled_from([[1], [0.25, 0.75], [0.5, 0.25, 0.25], [0.25] * 4]))
    sizes = [draw(st.integers(1, capacity - max_size_margin)) for _ in probabilities]
    step_limit = draw(st.integers(1, max_step_limit))
    return {"bin_capacity": capacity, "item_sizes": sizes, "item_probs": probabilities, "step_limit": step_limit}
