kind: model
name: wav2vec2-base
version: 1.0.0
description: wav2vec 2.0, fine-tuned on 960 hours of read English.
task: speech-recognition
license: Apache-2.0
framework: {name: pytorch}
model:
  format: transformers
  source: hf://facebook/wav2vec2-base-960h@22aad52d435eb6dbaf354bdad9b0da84ce7d6156
preprocess:
  - decode: {sample_rate: 16000}
  - normalize
postprocess:
  - ctc: {normalizer: basic}
dataset: librispeech-test-other
claims:
  - metric: wer
    value: 8.6%
    dataset: librispeech-test-other
    source: https://huggingface.co/facebook/wav2vec2-base-960h
