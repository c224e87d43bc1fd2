kind: model
name: detr-resnet-50
version: 1.0.0
description: DETR on a ResNet-50, which finds the 80 kinds of object of COCO.
task: object-detection
license: Apache-2.0
framework: {name: pytorch}
stack: pytorch-2.14-vision  # its backbone is timm's
model:
  format: transformers
  source: hf://facebook/detr-resnet-50@1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b
preprocess:
  - decode: {library: pillow, color: RGB}
  - resize: {shorter_side: 800, max_side: 1333, filter: bilinear}
  - rescale: {divide_by: 255}
  - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
postprocess:
  - detr: {activation: softmax}
dataset: coco-val2017
claims:
  - metric: map
    value: 42.0%
    dataset: coco-val2017
    source: https://huggingface.co/facebook/detr-resnet-50
