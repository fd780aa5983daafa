"""The parts that steelyard's own samplers are assembled from."""
