from tests.sampling.partitioned.conftest import folders, steelyard  # noqa: F401
