"""A trained model as an ONNX graph that takes raw columns."""
