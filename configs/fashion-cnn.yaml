# A convolutional network for Fashion-MNIST, from Debian's dataset-fashion-mnist package.
# For another folder of images, or one in MNIST's layout, pass --set data.path=FOLDER.
# This is a quick way to 92%. More channels and more epochs go further.
data:
  path: /usr/share/datasets/fashion-mnist   # its t10k files are the test rows
  validation: 0
model:
  init: {weights: lecun_normal}
  layers:
    # The norms make biases needless. After the pooling, they have a quarter of the work.
    - {type: conv, channels: 16, activation: none, biases: none}
    - {type: maxpool}
    - {type: batchnorm, activation: relu}
    - {type: conv, channels: 48, activation: none, biases: none}
    - {type: maxpool}
    - {type: batchnorm, activation: relu}
    - {type: conv, channels: 64, padding: 0, activation: none, biases: none}
    - {type: batchnorm, activation: relu}
    - {units: 128, activation: none, biases: none}
    - {type: batchnorm, activation: relu}
training:
  optimizer: {type: muon, lr: 0.012, weight_decay: 0.1}
  schedule: {type: linear, warmup: 0.05}
  label_smoothing: 0.1
  epochs: 2
  batch_size: 250
