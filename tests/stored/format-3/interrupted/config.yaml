seed: 0
data:
  path: ../rows.csv
  target: [price]
  task: regression
  ignore: [note]
  text: true
  validation: 0.2
  time: day
  preprocess: standard
  wild_targets: keep
  stream: false
model:
  input:
    units: 56
    activation: none
  embeddings:
    numbers:
      bins: 3
      units: 2
      centered: true
      peaks: 0.25
    categories:
      above: 2
      units: 2
    lr_scale: 1.0
  layers:
  - {type: scale, repeat: 1, lr_scale: 1.0, screen: true}
  - {type: dense, repeat: 1, units: 4, activation: silu, weights: {type: he_normal, gain: 1.0}, biases: zeros, lr_scale: 1.0}
  output:
    units: 1
    activation: exp
    weights: {type: xavier_uniform, gain: 0.1}
    biases: zeros
    lr_scale: 1.0
    bounded: true
  loss: poisson
  ensemble: 1
  calibrate: true
training:
  optimizer: {type: adam, lr: 0.02, weight_decay: 0.0, betas: [0.9, 0.999], eps: 1.0e-08}
  epochs: 4
  batch_size: 8
  schedule: {type: linear, warmup: 0.05}
  early_stopping: false
  shuffle: true
  label_smoothing: 0.0
  averaging: false
  refit: true
  threads: 1
  compile: false
  dtype: float32
  watch: 20
  tensorboard: false
