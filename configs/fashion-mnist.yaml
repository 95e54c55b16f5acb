# Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017), from Debian's dataset-fashion-mnist package.
# For any other folder in MNIST's layout, pass --set data.path=FOLDER.
# This is the quickest way to 88%. Wider layers and more epochs go further.
data:
  path: /usr/share/datasets/fashion-mnist   # its t10k files are the test rows
  validation: 0
model:
  init: {weights: lecun_uniform}
  layers:
    - {units: 64, activation: relu}
    - {units: 128, activation: relu}
training:
  optimizer: {type: muon, lr: 0.01}
  schedule: {type: linear, warmup: 0.1}
  label_smoothing: 0.1
  epochs: 2
  batch_size: 500
