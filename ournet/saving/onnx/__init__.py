"""ONNX, written from the trace of the forward pass. No layer has code for it, so users' layers export too."""
