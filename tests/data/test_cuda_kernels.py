import pytest

from rlsuite.envs import make_vector_env


def test_routing_step_compiles_for_a_gpu():
    cuda = pytest.importorskip("numba_cuda_mlir.cuda")
    from numba_cuda_mlir.numba_cuda.typing.typeof import typeof

    from rlsuite.data.cuda_kernels import build_step_kernel

    env = make_vector_env("RoutingCVRP-v0", 2)
    ptx, _ = cuda.compile_ptx(build_step_kernel(env.step_env).py_func, (typeof(env.get_arrays()),), cc=(9, 0))
    assert "sqrt" in ptx and "malloc" not in ptx
