"""How a learner's functions run: eagerly, compiled, as a CUDA graph, or in TensorFlow."""
