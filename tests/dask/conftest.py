from tests.partitioned.conftest import folders, steelyard  # noqa: F401
