kind: model
name: denoiser
task: tensors
framework: {name: onnxruntime}
model: {format: onnx, source: denoiser.onnx}
preprocess:
  - decode
  - rescale
  - custom: {source: denoiser.py, function: add_noise, options: {sigma: 0.1}}
postprocess:
  - custom: {source: denoiser.py, function: to_pixels}
metrics:
  - {name: psnr, source: denoiser.py, function: psnr, higher_is_better: true}
dataset: imagenet-photos-20
