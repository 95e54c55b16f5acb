# An 8-32-16-3 classifier, on three generated clouds of points.
data:
  builtin: blobs
model:
  input: 8
  layers:
    # `he` is the Neural Network Framework library's form, smaller than the paper's `he_normal`.
    - {units: 32, activation: relu, weights: he, biases: zeros}
    - {units: 16, activation: relu, weights: he, biases: zeros}
  output: {units: 3, activation: softmax, weights: xavier, biases: zeros}
  loss: crossentropy
training:
  optimizer: {type: adam, lr: 1e-3}
  epochs: 50
  batch_size: 32
