# The 8-3-8 autoencoder: three hidden units find a code for eight binary patterns.
data:
  builtin: patterns
  preprocess: none
model:
  init: {weights: xavier_uniform}
  layers:
    - {units: 3, activation: tanh}
  output: {activation: sigmoid}
  loss: bincrossentropy
training:
  optimizer: {type: adam, lr: 0.05}
  schedule: constant
  batch_size: full
  epochs: 3000
  stop_at_loss: 0.005
