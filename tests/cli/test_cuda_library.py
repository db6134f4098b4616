"""A GPU library's C API, with tensors and streams that the caller makes through the driver."""

import ctypes as c
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bench.harness import Peer, error_of
from bench.library import tensors
from tests.conftest import small_cnn


class Gpu:
    def __init__(self):
        self.driver = c.CDLL(os.environ["TUNEFARM_CUDA_DRIVER"])
        context, self.stream = c.c_void_p(), c.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", c.byref(context), 0)
        self.call("cuCtxPushCurrent_v2", context)
        self.call("cuStreamCreate", c.byref(self.stream), 1)

    def call(self, name, *arguments):
        assert getattr(self.driver, name)(*arguments) == 0, name

    def place(self, array, offset=0):
        """A tensor on the GPU, and the count 1."""
        start = c.c_void_p()
        self.call("cuMemAlloc_v2", c.byref(start), c.c_size_t(array.nbytes + offset))
        [view], _ = placed = tensors([array])
        view.data, view.device, view.byte_offset = start, (2, 0), offset
        self.write(placed, array)
        return placed

    def copy(self, name, to, source, array):
        self.call(name, c.c_void_p(to), c.c_void_p(source), c.c_size_t(array.nbytes), self.stream)
        self.call("cuStreamSynchronize", self.stream)
        return array

    def write(self, placed, array):
        [view], _ = placed
        self.copy("cuMemcpyHtoDAsync_v2", view.data + view.byte_offset, array.ctypes.data, array)

    def read(self, placed, into):
        [view], _ = placed
        return self.copy(
            "cuMemcpyDtoHAsync_v2", into.ctypes.data, view.data + view.byte_offset, into
        )


@pytest.fixture
def gpu():
    opened = Gpu()
    yield opened
    opened.call("cuCtxPopCurrent_v2", c.byref(c.c_void_p()))


@pytest.mark.parametrize("offset", [0, 4])
def test_device_tensors_on_the_callers_stream_first_directly_and_then_as_a_graph(
    workspace, gpu, offset
):
    library = workspace.load(small_cnn(), "--target=cuda:sm_80")
    peer = Peer(workspace.folder / "model.onnx")
    [image], [result] = peer.inputs, library.blank_outputs(peer.inputs)
    x, y = gpu.place(image, offset), gpu.place(result, offset)
    for _ in range(3):
        image[:] = np.roll(image, 1, axis=1)
        gpu.write(x, image)
        library.check(library.api.tunefarm_run_on_stream(library.model, *x, *y, gpu.stream))
        assert error_of([gpu.read(y, result)], peer.run()) < 1e-5
    result[:] = 0
    library.check(library.api.tunefarm_run(library.model, *x, *tensors([result])))
    assert error_of([result], peer.run()) < 1e-5

    x[0][0].device = (2, 1)
    with pytest.raises(RuntimeError, match="must have its data in CPU memory or on GPU 0"):
        library.check(library.api.tunefarm_run(library.model, *x, *y))


def test_threads_share_a_model_and_each_gets_its_own_result(workspace):
    library = workspace.load(small_cnn(), "--target=cuda:sm_75")
    images = np.random.default_rng(0).standard_normal([4, 1, 8, 20, 20], np.float32)
    alone = [library.run([image])[0] for image in images]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda image: library.run([image])[0], [*images, *images]))
    np.testing.assert_array_equal(together, alone * 2)


def test_the_gpus_calls_refuse_a_cpu_library_and_a_gpu_that_is_not_there(workspace):
    on_cpu = workspace.load(small_cnn())
    on_gpu = workspace.load(small_cnn(), "--target=cuda:sm_75")
    model = c.c_void_p()
    assert on_cpu.api.tunefarm_load_on_gpu(0, c.byref(model)) == 1
    assert on_gpu.api.tunefarm_load_on_gpu(99, c.byref(model)) == 4
    assert not on_cpu.api.tunefarm_gpu_name(on_cpu.model)
    inputs = [np.zeros([1, 8, 20, 20], np.float32)]
    outputs = on_cpu.blank_outputs(inputs)
    arguments = (on_cpu.model, *tensors(inputs), *tensors(outputs), None)
    with pytest.raises(RuntimeError, match="which has no streams"):
        on_cpu.check(on_cpu.api.tunefarm_run_on_stream(*arguments))
