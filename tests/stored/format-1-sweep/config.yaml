data: {path: rows.csv, target: y}
model: {layers: [{units: 3, activation: tanh}]}
training: {optimizer: sgd, epochs: 4, batch_size: 8}
sweep:
  vary: {training.optimizer.lr: [0.0001, 0.1]}
  seeds: 1
  stop_hopeless: true
