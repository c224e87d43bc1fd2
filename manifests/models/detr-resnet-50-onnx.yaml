kind: model
name: detr-resnet-50-onnx
description: DETR, exported from PyTorch and run by ONNX Runtime.
extends: detr-resnet-50
framework: {name: onnxruntime}
stack: onnxruntime-1.32
model: {format: onnx, export_from: detr-resnet-50}
