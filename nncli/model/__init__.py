"""A trained model: its predictions, scores, weight statistics, file and ONNX form."""
