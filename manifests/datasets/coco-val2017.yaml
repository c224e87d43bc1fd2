# 1.1 GB.
kind: dataset
name: coco-val2017
description: The 5,000 validation photos of COCO 2017, with boxes drawn by COCO's annotators.
task: object-detection
license: CC-BY-4.0 for the annotations; the photos keep their Flickr licences
format: coco
source: http://images.cocodataset.org/zips/val2017.zip
sha256: 4f7e2ccb2866ec5041993c9cf2a952bbed69647b115d0f74da7ce8f4bef82f05
member: val2017
labels:
  source: http://images.cocodataset.org/annotations/annotations_trainval2017.zip
  member: annotations/instances_val2017.json
  sha256: e8c7f7908f1d7278341fae127d0da654f102f11bd7b21d8aeefa635b8c810b6f
samples: 5000
