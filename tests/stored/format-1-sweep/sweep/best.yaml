seed: 0
data:
  path: ../rows.csv
  target: [y]
  task: regression
  validation: 0.2
  split_seed: 0
  preprocess: standard
  stream: false
model:
  input:
    units: 5
    activation: none
  embeddings:
    numbers: false
    categories: false
    lr_scale: 1.0
  layers:
  - {type: dense, repeat: 1, units: 3, activation: tanh, weights: {type: xavier_uniform, gain: 1.0}, biases: zeros, lr_scale: 1.0}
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
  optimizer: {type: sgd, lr: 0.1, weight_decay: 0.0, momentum: 0.0, nesterov: false}
  epochs: 4
  batch_size: 8
  schedule: {type: linear, warmup: 0.05}
  early_stopping: false
  shuffle: true
  label_smoothing: 0.0
  averaging: false
  threads: 1
  dtype: float32
