"""The model file: its layout, its validation, and the migrations from older versions."""
