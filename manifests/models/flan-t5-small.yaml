kind: model
name: flan-t5-small
version: 1.0.0
description: The smallest Flan-T5, which follows an instruction that is written in the prompt.
task: text-generation
license: Apache-2.0
framework: {name: pytorch}
model:
  format: transformers
  source: hf://google/flan-t5-small@0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab
preprocess:
  - tokenize: {max_length: 512}
postprocess:
  - generate: {max_new_tokens: 32}
dataset: squad-v1.1-dev-prompts
