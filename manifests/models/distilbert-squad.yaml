kind: model
name: distilbert-squad
version: 1.0.0
description: DistilBERT, fine-tuned to find the answer to a question in a paragraph.
task: question-answering
license: Apache-2.0
framework: {name: pytorch}
model:
  format: transformers
  source: hf://distilbert/distilbert-base-cased-distilled-squad@564e9b582944a57a3e586bbb98fd6f0a4118db7f
preprocess:
  - tokenize: {max_length: 384, overlap: 128}
postprocess:
  - best_span: {max_tokens: 30}
dataset: squad-v1.1-dev
claims:
  # Both from the card's metadata.
  - metric: exact_match
    value: 79.60%
    dataset: squad-v1.1-dev
    source: https://huggingface.co/distilbert/distilbert-base-cased-distilled-squad
  - metric: f1
    value: 87.00%
    dataset: squad-v1.1-dev
    source: https://huggingface.co/distilbert/distilbert-base-cased-distilled-squad
