# This one fails, on purpose. With all weights at zero, no gradient reaches the hidden layers,
# and the network never beats a guess. `nncli inspect-init` says so, and `--fix` corrects it.
data:
  builtin: blobs
model:
  init: {weights: zeros, biases: zeros}
  layers:
    - {units: 32, activation: relu}
    - {units: 16, activation: relu}
training:
  epochs: 20
