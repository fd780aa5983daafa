"""The ONNX graph. Each module restates one stage of scoring, and all of them need `onnx`."""
