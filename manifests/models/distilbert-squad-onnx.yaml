kind: model
name: distilbert-squad-onnx
description: DistilBERT for SQuAD, exported from PyTorch and run by ONNX Runtime.
extends: distilbert-squad
framework: {name: onnxruntime}
model: {format: onnx, export_from: distilbert-squad}
