kind: model
name: all-minilm-l6-v2
version: 1.0.0
description: A small encoder of sentences, whose embeddings lie near where they mean the same.
task: sentence-similarity
license: Apache-2.0
framework: {name: pytorch}
model:
  format: transformers
  source: hf://sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41
preprocess:
  - tokenize: {max_length: 256}
postprocess:
  - pool: {method: mean}
dataset: stsb-test
