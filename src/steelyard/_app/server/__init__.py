"""A model behind HTTP. No other package imports FastAPI or uvicorn."""
