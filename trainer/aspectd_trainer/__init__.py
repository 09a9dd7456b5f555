"""Gradient steps and ONNX export. Text, tokens and labels belong to the Rust side."""
