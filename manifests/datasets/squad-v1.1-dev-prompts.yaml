kind: dataset
name: squad-v1.1-dev-prompts
description: The same questions for a model that generates. A prompt is the paragraph, and then the question.
extends: squad-v1.1-dev
task: text-generation
