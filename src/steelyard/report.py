"""The HTML report. It is reached through `to_html` on a study or a model, and `--report`."""
