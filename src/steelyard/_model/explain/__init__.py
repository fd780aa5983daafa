"""Why a model scored a row as it did, and what each column does to its scores."""
