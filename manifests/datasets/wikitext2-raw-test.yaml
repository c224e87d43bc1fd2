kind: dataset
name: wikitext2-raw-test
description: The test articles of WikiText-2, as one text with no words replaced.
task: language-modelling
license: CC-BY-SA-3.0
format: text
source: https://wikitext.smerity.com/wikitext-2-raw-v1.zip
member: wikitext-2-raw/wiki.test.raw
sha256: 173c87a53759e0201f33e0ccf978e510c2042d7f2cb78229d9a50d79b9e7dd08
