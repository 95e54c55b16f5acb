# XOR, the smallest problem that needs a hidden layer. All four rows train.
data:
  builtin: xor
model:
  layers:
    - {units: 8, activation: tanh, weights: xavier_uniform}
  output: {units: 1, activation: sigmoid, weights: xavier_uniform}
  loss: bincrossentropy
training:
  optimizer: {type: adam, lr: 0.05}
  schedule: constant
  batch_size: full
  epochs: 2000
  stop_at_loss: 0.001   # reached long before the last epoch
