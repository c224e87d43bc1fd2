kind: model
name: distilgpt2
version: 1.0.0
description: GPT-2, distilled to six layers.
task: language-modelling
license: Apache-2.0
framework: {name: pytorch}
model:
  format: transformers
  source: hf://distilbert/distilgpt2@2290a62682d06624634c1f46a6ad5be0f47f38aa
preprocess:
  - tokenize: {max_length: 1024, stride: 512}
dataset: wikitext2-raw-test
