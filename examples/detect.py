"""Lists the objects in a picture of any size, with one of torchvision's detectors and its NMS.

torch.onnx.export(detector, ([torch.rand(3, 300, 400)],), "detector.onnx", dynamo=False,
                  input_names=["image"], dynamic_axes={"image": {1: "height", 2: "width"}})
./dev example detect detector.onnx street.jpg
"""

import argparse

import numpy as np
from PIL import Image

import tunefarm


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("model")
    parser.add_argument("picture")
    arguments = parser.parse_args()
    pixels = np.asarray(Image.open(arguments.picture).convert("RGB"), np.float32)
    found = tunefarm.compile(arguments.model).run(None, {"image": pixels.transpose(2, 0, 1) / 255})
    for box, label, score in zip(*found, strict=True):
        print(f"class {label} at {box.round().astype(int)}: {score:.2f}")


if __name__ == "__main__":
    main()
