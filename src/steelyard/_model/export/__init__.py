"""A fitted model for use without Python: as an ONNX graph or, if it prints whole, as SQL."""
