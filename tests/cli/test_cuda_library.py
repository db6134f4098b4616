"""A GPU library's C API, with tensors and streams that the caller makes through the driver."""

import ctypes as c
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bench.harness import Peer, error_of
from bench.library import tensors
from bench.models import Net
from tests.conftest import small_cnn

pytestmark = pytest.mark.gpu


class Gpu:
    def __init__(self):
        self.driver = c.CDLL(os.environ["TUNEFARM_CUDA_DRIVER"])
        self.context, self.stream = c.c_void_p(), c.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", c.byref(self.context), 0)
        self.call("cuCtxPushCurrent_v2", self.context)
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


class Pending:
    """A tensor whose values are still on their way, on a stream of its own, as PyTorch's may be."""

    def __init__(self, gpu, array):
        self.gpu, self.blank = gpu, np.zeros_like(array)
        self.placed = gpu.place(self.blank)
        [source], [target] = gpu.place(array)[0], self.placed[0]
        ends = (c.c_void_p(target.data), c.c_void_p(source.data), c.c_size_t(array.nbytes))
        gpu.call("cuMemcpyDtoDAsync_v2", *ends, gpu.stream)

    def __dlpack_device__(self):
        return (2, 0)

    def __dlpack__(self, stream=None):
        if stream is not None:
            event = c.c_void_p()
            self.gpu.call("cuEventCreate", c.byref(event), 0)
            self.gpu.call("cuEventRecord", event, self.gpu.stream)
            self.gpu.call("cuStreamWaitEvent", c.c_void_p(stream), event, 0)
        self.managed = c.create_string_buffer(bytes(self.placed[0]) + bytes(16))  # No deleter.
        return new_capsule(c.addressof(self.managed), b"dltensor", None)


new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(
    ("PyCapsule_New", c.pythonapi)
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

    gpu.call("cuStreamBeginCapture_v2", gpu.stream, 1)
    status = library.api.tunefarm_run_on_stream(library.model, *x, *y, gpu.stream)
    gpu.call("cuStreamEndCapture", gpu.stream, c.byref(c.c_void_p()))
    with pytest.raises(RuntimeError, match="the stream is being captured"):
        library.check(status)

    x[0][0].device = (2, 1)
    with pytest.raises(RuntimeError, match="must have its data in CPU memory or on GPU 0"):
        library.check(library.api.tunefarm_run(library.model, *x, *y))


def test_python_waits_for_the_work_that_another_framework_has_queued_on_a_tensor(workspace, gpu):
    tunefarm = pytest.importorskip("tunefarm", exc_type=ImportError)  # The bundle lacks it.
    workspace.run("compile", workspace.save(small_cnn()), "--target=cuda:sm_80", "-o", "m.so")
    model, peer = tunefarm.load(workspace.folder / "m.so"), Peer(workspace.folder / "model.onnx")
    assert error_of(model.run(None, {"image": Pending(gpu, peer.inputs[0])}), peer.run()) < 1e-5


def test_graphs_are_made_while_another_thread_synchronises_the_device(workspace, gpu):
    net, x = Net({"x": ["rows", 4]}), "x"
    for _ in range(40):
        x = net.node("Softmax", x)
    library = workspace.load(net.model(x), "--target=cuda:sm_80", "--dim=rows=1..40")
    stop = threading.Event()

    def synchronise():
        gpu.call("cuCtxPushCurrent_v2", gpu.context)
        while not stop.is_set():
            gpu.call("cuCtxSynchronize")

    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(synchronise)
        try:
            for rows in range(40, 0, -1):  # Each size's second run makes a graph.
                values = [np.ones([rows, 4], np.float32)]
                for _ in range(2):
                    np.testing.assert_allclose(library.run(values)[0], 0.25)
        finally:
            stop.set()
        other.result()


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
