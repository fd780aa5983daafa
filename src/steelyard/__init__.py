"""Classification where the class that matters is rare."""

__version__ = "0.1.0"
