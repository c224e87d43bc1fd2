kind: dataset
name: squad-v1.1-dev
description: The 10,570 development questions of SQuAD 1.1 on 48 Wikipedia articles, answered by its crowdworkers.
task: question-answering
license: CC-BY-SA-4.0
format: squad
source: https://rajpurkar.github.io/SQuAD-explorer/dataset/dev-v1.1.json
sha256: 95aa6a52d5d6a735563366753ca50492a658031da74f301ac5238b03966972c9
samples: 10570
