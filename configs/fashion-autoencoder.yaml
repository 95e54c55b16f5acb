# Squeezes each Fashion-MNIST image through 32 numbers and draws it again.
# For any other folder in MNIST's layout, pass --set data.path=FOLDER.
data:
  path: /usr/share/datasets/fashion-mnist   # Debian's dataset-fashion-mnist package
  task: reconstruction
  validation: 0.05
model:
  layers:
    - {units: 256, activation: relu, weights: he_normal}
    - {units: 32, activation: none, weights: xavier_uniform}
    - {units: 256, activation: relu, weights: he_normal}
  output: {activation: sigmoid, weights: xavier_uniform}
training:
  optimizer: {type: adam, lr: 2e-3}
  epochs: 3
  batch_size: 128
