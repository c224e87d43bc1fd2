"""A runtime whose models are one matrix in a .npy file."""

from types import MappingProxyType

import numpy as np

from modelassay.protocols import ModelFormat, TensorSpec


class Matrix:
    batch_sensitive = False

    def __init__(self, path):
        self._weights = np.load(path)
        self.inputs = [TensorSpec("x", "float64", (None, len(self._weights)))]
        self.settings = {}

    def run(self, feeds):
        return {"y": feeds["x"] @ self._weights}

    def peak_device_bytes(self):
        return None


class Linear:
    packages = ("numpy",)
    default_stack = "plain-numpy"
    formats = MappingProxyType({"npy": ModelFormat(is_folder=False, select=lambda tree, name: [name])})
    accelerators = ()
    takes_providers = False

    def precisions(self, model_format):
        return ("float32",)

    def needs(self, model_format):
        return ()

    def load(self, request):
        return Matrix(request.path)


RUNTIME = Linear()
