# A regression on Friedman's function. Scores are in the target's own units.
data:
  builtin: {type: regression, rows: 2000}
  test: 0.2
model:
  layers:
    - {units: 64, activation: silu, repeat: 2}   # the weights are `auto`
  loss: mse
training:
  optimizer: {type: adamw, lr: 0.01}
  epochs: 100
  early_stopping: {patience: 30, metric: rmse}
