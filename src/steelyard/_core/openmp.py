"""Whether the libraries that need the system's OpenMP can be loaded."""


def lightgbm_obstacle() -> str | None:
    """Why LightGBM cannot be used on this machine, if it cannot."""
    try:
        import lightgbm  # noqa: F401
    except (ImportError, OSError):
        return (
            "LightGBM cannot be loaded. It needs the system's OpenMP library: install libgomp1 on "
            "Debian or Ubuntu, or run `brew install libomp` on macOS."
        )
    return None
