kind: dataset
name: conll2003-test
description: The 3,453 English test sentences of CoNLL-2003, tagged at the University of Antwerp.
task: token-classification
license: Reuters' agreement for research
format: conll
obtain: >-
  Its text is Reuters', which NIST gives out under an agreement. Build eng.testb from that, as
  https://www.clips.uantwerpen.be/conll2003/ner/ describes.
samples: 3453
