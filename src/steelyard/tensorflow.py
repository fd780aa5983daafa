"""Balanced mini-batches for a TensorFlow training loop. TensorFlow is never imported."""

from steelyard._training.batches import balanced_batch_generator

__all__ = ["balanced_batch_generator"]
