kind: model
name: distilgpt2-onnx
description: DistilGPT2, exported from PyTorch and run by ONNX Runtime.
extends: distilgpt2
framework: {name: onnxruntime}
model: {format: onnx, export_from: distilgpt2}
