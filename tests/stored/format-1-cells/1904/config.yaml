seed: 0
data:
  path: ../1904.xlsx
  target: [y]
  task: classification
  positive: K
  validation: 0.2
  test: 0.3
  preprocess: standard
  stream: false
model:
  input:
    units: 12
    activation: none
  embeddings:
    numbers: false
    categories: false
    lr_scale: 1.0
  layers:
  - {type: dense, repeat: 1, units: 4, activation: relu, weights: {type: he_normal, gain: 1.0}, biases: zeros, lr_scale: 1.0}
  output:
    units: 2
    activation: softmax
    weights: {type: xavier_uniform, gain: 1.0}
    biases: zeros
    lr_scale: 1.0
  loss: crossentropy
  ensemble: 1
  calibrate: false
training:
  optimizer: {type: adam, lr: 0.01, weight_decay: 0.0, betas: [0.9, 0.999], eps: 1.0e-08}
  epochs: 2
  batch_size: 30
  schedule: {type: linear, warmup: 0.05}
  early_stopping: false
  shuffle: true
  label_smoothing: 0.0
  averaging: false
  threads: 1
  dtype: float32
