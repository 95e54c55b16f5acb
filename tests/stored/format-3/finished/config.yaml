seed: 0
data:
  path: ../rows.csv
  target: [kind]
  task: classification
  ignore: [price]
  types:
    note: text
  text: true
  positive: a
  validation: 0.2
  test: 0.2
  time: false
  preprocess: standard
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
    units: 2
    activation: softmax
    weights: {type: xavier_uniform, gain: 1.0}
    biases: zeros
    lr_scale: 1.0
  loss: crossentropy
  ensemble: 2
  calibrate: true
  threshold:
    maximize: f1
training:
  optimizer: {type: muon, lr: 0.03, weight_decay: 0.01, betas: [0.9, 0.95], eps: 1.0e-08, gain: 5.0, iterations: 3}
  epochs: 3
  batch_size: 8
  schedule: {type: linear, warmup: 0.05}
  early_stopping: false
  shuffle: true
  label_smoothing: 0.0
  averaging: false
  refit: false
  threads: 1
  compile: false
  dtype: float32
  watch: 20
  tensorboard: false
