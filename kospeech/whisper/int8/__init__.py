"""A Whisper with int8 weights and the cached pad, which ONNX Runtime computes on a CPU."""
