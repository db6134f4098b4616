"""What a user runs with an installed package. Each leaves the result for image.npy in 0.npy."""

TUNE = """
import numpy, tunefarm
assert tunefarm.tune("model.onnx", "m.so", trials=12, threads=1).failures == 0
numpy.save("0.npy", tunefarm.load("m.so").run(None, {"image": numpy.load("image.npy")})[0])
"""

PROVIDE = """
import importlib.metadata, numpy, onnxruntime, tunefarm.onnxruntime
assert importlib.metadata.entry_points(group="torch_dynamo_backends").names == {"tunefarm"}
tunefarm.onnxruntime.register()
options = onnxruntime.SessionOptions()
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
session = onnxruntime.InferenceSession("model.onnx", options, ["TunefarmExecutionProvider"])
numpy.save("0.npy", session.run(None, {"image": numpy.load("image.npy")})[0])
"""
