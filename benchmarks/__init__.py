"""Measurements of speed, scale and accuracy. Run each as `python -m benchmarks.NAME`."""
