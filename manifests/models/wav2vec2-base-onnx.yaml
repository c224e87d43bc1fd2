kind: model
name: wav2vec2-base-onnx
description: wav2vec 2.0, exported from PyTorch and run by ONNX Runtime.
extends: wav2vec2-base
framework: {name: onnxruntime}
model: {format: onnx, export_from: wav2vec2-base}
