"""Gradient steps and ONNX export. Text, tokens and labels belong to the Rust side."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
