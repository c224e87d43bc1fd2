kind: model
name: whisper-tiny
version: 1.0.0
description: The smallest multilingual Whisper, told to transcribe English.
task: speech-recognition
license: Apache-2.0
framework: {name: pytorch}
model:
  format: transformers
  source: hf://openai/whisper-tiny@169d4a4341b33bc18d8881c4b69c2e104e1cc0af
preprocess:
  - decode: {sample_rate: 16000}
  - log_mel: {bins: 80, seconds: 30}
postprocess:
  - generate: {language: en, normalizer: whisper-english}
dataset: librispeech-test-other
claims:
  - metric: wer
    value: 17.15%
    dataset: librispeech-test-other
    source: https://huggingface.co/openai/whisper-tiny
