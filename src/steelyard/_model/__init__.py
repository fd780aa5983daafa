"""Using a fitted model: scoring, storing, checking, explaining and exporting it."""
