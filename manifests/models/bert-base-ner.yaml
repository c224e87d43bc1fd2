kind: model
name: bert-base-ner
version: 1.0.0
description: BERT, fine-tuned to find the names of people, places and organisations.
task: token-classification
license: MIT
framework: {name: pytorch}
model:
  format: transformers
  source: hf://dslim/bert-base-NER@d1a3e8f13f8c3566299d95fcfc9a8d2382a9affc
preprocess:
  - tokenize: {max_length: 512}
dataset: conll2003-test
claims:
  # From the card's text. Its metadata says 92.59, which these weights don't reach.
  - metric: f1
    value: 91.3%
    dataset: conll2003-test
    source: https://huggingface.co/dslim/bert-base-NER
