"""The figures behind the plots and the report. Nothing here draws or formats."""
