kind: model
name: bert-base-ner-onnx
description: BERT for named entities, exported from PyTorch and run by ONNX Runtime.
extends: bert-base-ner
framework: {name: onnxruntime}
model: {format: onnx, export_from: bert-base-ner}
