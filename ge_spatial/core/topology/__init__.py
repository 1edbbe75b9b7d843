"""How shapes lie to each other: overlaps, gaps, loose ends, and relations between layers.

GEOS has the last word on every shape. Kernels over bare coordinates spare it the many neighbours
that plainly only touch.
"""
