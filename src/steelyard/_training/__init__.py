"""Making a model or a study: learners, recipes, stacking and calibration."""
