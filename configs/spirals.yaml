# Two interleaved spirals, which no straight line separates.
data:
  builtin: spirals
  test: 0.2
model:
  layers:
    - {units: 64, activation: relu, weights: he_normal, repeat: 3}
training:
  optimizer: {type: adam, lr: 0.005}
  schedule: cosine
  epochs: 100
