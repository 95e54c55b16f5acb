seed: 0
data:
  path: ../rows.csv
  target: [price]
  task: regression
  ignore: [kind]
  validation: 0.2
  time: false
  preprocess: standard
  stream: false
model:
  input:
    units: 13
    activation: none
  embeddings:
    numbers: false
    categories: false
    lr_scale: 1.0
  layers:
  - {type: dense, repeat: 1, units: 6, activation: relu, weights: {type: he_normal, gain: 1.0}, biases: zeros, lr_scale: 1.0}
  - {type: batchnorm, repeat: 1, activation: none, eps: 1.0e-05, lr_scale: 1.0, momentum: 0.1}
  - type: residual
    repeat: 1
    layers:
    - {type: layernorm, repeat: 1, activation: none, eps: 1.0e-05, lr_scale: 1.0}
    - {type: dense, repeat: 1, units: 6, activation: tanh, weights: {type: xavier_uniform, gain: 1.0}, biases: zeros, lr_scale: 1.0}
    - {type: dropout, repeat: 1, rate: 0.2}
  output:
    units: 1
    activation: none
    weights: {type: xavier_uniform, gain: 1.0}
    biases: zeros
    lr_scale: 1.0
  loss: mse
  ensemble: 1
  calibrate: false
training:
  optimizer: {type: rmsprop, lr: 0.01, weight_decay: 0.0, alpha: 0.99, eps: 0.001}
  epochs: 4
  batch_size: 8
  schedule: {type: linear, warmup: 0.05}
  early_stopping:
    patience: 10
    metric: loss
  shuffle: true
  label_smoothing: 0.0
  averaging:
    decay: 0.99
  threads: 1
  dtype: float32
  watch: 2
  tensorboard: false
