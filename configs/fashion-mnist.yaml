# Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017), from Debian's dataset-fashion-mnist package.
# For any other folder in MNIST's layout, pass --set data.path=FOLDER.
data:
  path: /usr/share/datasets/fashion-mnist   # its t10k files are the test rows
  validation: 0
model:
  layers:
    - {units: 256, activation: relu, weights: he_normal}
    - {units: 128, activation: relu, weights: he_normal}
training:
  optimizer: {type: adam, lr: 2e-3}
  schedule: {type: linear, warmup: 0.1}
  epochs: 3
  batch_size: 256
