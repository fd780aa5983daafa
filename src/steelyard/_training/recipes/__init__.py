"""The one registry of methods and models, and what their names mean."""
