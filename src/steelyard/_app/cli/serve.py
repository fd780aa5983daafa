import hashlib
from typing import Annotated

from steelyard._app.cli.options import ACCEPT, ModelFile, option, with_option_groups
from steelyard._app.workflows.options import GoalOptions
from steelyard.exceptions import InvalidParameterError

_HOST = option("H", "Any but loopback needs a bearer token in STEELYARD_TOKEN.")
_PORT = option("P", "0 takes a free one.", min=0, max=65535)
_MAX_BYTES = option("N", "The largest body of a request.", min=1)


@with_option_groups()
def serve(
    model: ModelFile,
    aim: GoalOptions,
    host: Annotated[str, _HOST] = "127.0.0.1",
    port: Annotated[int, _PORT] = 8000,
    max_bytes: Annotated[int, _MAX_BYTES] = 8 * 2**20,
    accept: Annotated[list[str] | None, ACCEPT] = None,
) -> None:
    """Score rows over HTTP: POST /score, GET /health and GET /openapi.json."""
    from steelyard._app.workflows.scoring_input import model_with_goal
    from steelyard._model.scorer import Scorer

    try:
        from steelyard._app.server.running import serve
    except ModuleNotFoundError as error:
        raise InvalidParameterError(
            f"Serving needs {error.name}. Install the `serve` extra: pip install fastapi uvicorn"
        ) from None
    fitted = model_with_goal(model, aim)
    with open(model, "rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    serve(Scorer(fitted).accepting(accept), checksum, host, port, max_bytes, _announce)


def _announce(url: str) -> None:
    print(f"Listening on {url}", flush=True)
