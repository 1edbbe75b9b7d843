"""Measuring, matching and history: arrays in, values out. No GX, SQL or file formats."""
