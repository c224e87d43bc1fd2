kind: model
name: vit-base-onnx
description: ViT-B/16, exported from PyTorch and run by ONNX Runtime.
extends: vit-base
framework: {name: onnxruntime}
model: {format: onnx, export_from: vit-base}
