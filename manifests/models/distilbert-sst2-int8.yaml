kind: model
name: distilbert-sst2-int8
description: DistilBERT for SST-2, exported to ONNX and quantised dynamically to 8 bits.
extends: distilbert-sst2
framework: {name: onnxruntime}
model: {format: onnx, export_from: distilbert-sst2, quantize: dynamic}
