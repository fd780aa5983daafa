"""Monitoring: whether newer rows have drifted, and whether the model still works on them."""
