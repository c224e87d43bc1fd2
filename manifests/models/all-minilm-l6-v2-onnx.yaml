kind: model
name: all-minilm-l6-v2-onnx
description: all-MiniLM-L6-v2, exported from PyTorch and run by ONNX Runtime.
extends: all-minilm-l6-v2
framework: {name: onnxruntime}
model: {format: onnx, export_from: all-minilm-l6-v2}
