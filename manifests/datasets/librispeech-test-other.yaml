# 330 MB.
kind: dataset
name: librispeech-test-other
description: The 2,939 harder test clips of LibriSpeech, read by 33 speakers and aligned by its authors.
task: speech-recognition
license: CC-BY-4.0
format: transcripts
source: https://www.openslr.org/resources/12/test-other.tar.gz
sha256: d09c181bba5cf717b3dee7d4d592af11a3ee3a09e08ae025c5506f6ebe961c29
member: LibriSpeech/test-other
samples: 2939
