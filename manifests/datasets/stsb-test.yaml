kind: dataset
name: stsb-test
description: The 1,379 test pairs of the STS Benchmark, scored from 0 to 5 by SemEval's annotators.
task: sentence-similarity
license: CC-BY-SA-4.0 for the scores; the texts keep the terms of their sources
format: table
source: https://dl.fbaipublicfiles.com/glue/data/STS-B.zip
member: STS-B/original/sts-test.tsv
sha256: affe45928a66ee5a708531233c95b7dacbbdc57f974f002a3d32ea0180cf816a
columns: {label: 5, text1: 6, text2: 7}
samples: 1379
