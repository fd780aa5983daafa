"""A fitted model for use without Python: as an ONNX graph or, if it is a scorecard, as SQL."""
