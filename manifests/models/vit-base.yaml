kind: model
name: vit-base
version: 1.0.0
description: ViT-B/16, pre-trained on ImageNet-21k and fine-tuned on ImageNet-1k at 224 pixels.
task: image-classification
license: Apache-2.0
framework: {name: pytorch}
model:
  format: transformers
  source: hf://google/vit-base-patch16-224@3f49326eb077187dfe1c2a2bb15fbd74e6ab91e3
preprocess:
  - decode: {library: pillow, color: RGB}
  - resize: {size: [224, 224], filter: bilinear}
  - rescale: {divide_by: 255}
  - normalize: {mean: 0.5, std: 0.5}
dataset: imagenet-photos-20
