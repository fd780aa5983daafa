"""The commands, the HTML report and the server."""
