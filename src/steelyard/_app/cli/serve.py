import hashlib
from functools import partial
from typing import Annotated

from steelyard._app.cli.options import ModelFile, RawReadOptions, option, with_option_groups
from steelyard._app.cli.output import Terminal
from steelyard._app.workflows.options import GoalOptions, ScoringOptions, StoreOptions
from steelyard.exceptions import InvalidParameterError

_HOST = option("H", "Any but loopback needs a bearer token in STEELYARD_TOKEN.")
_PORT = option("P", "0 takes a free one.", min=0, max=65535)
_MAX_BYTES = option("N", "The largest body of a request.", min=1)
_history = partial(option, rich_help_panel="Roles and history")


@with_option_groups(
    store=_history("FILE|URL", "Keep the entities' events in a SQLite file or in PostgreSQL."),
    id=_history("COL", "With --store, the column that identifies a row.", "--id"),
    target=_history("COL", "The labels in --history. Default: the column of the fit."),
)
def serve(
    model: ModelFile,
    aim: GoalOptions,
    keeping: StoreOptions,
    scoring: ScoringOptions,
    reading: RawReadOptions,
    host: Annotated[str, _HOST] = "127.0.0.1",
    port: Annotated[int, _PORT] = 8000,
    max_bytes: Annotated[int, _MAX_BYTES] = 8 * 2**20,
) -> None:
    """Score rows over HTTP: POST /score, GET /health and GET /openapi.json.

    With --store it keeps the history itself, and also has POST /labels and POST /erase.
    """
    from steelyard._app.workflows.scoring_input import model_with_goal
    from steelyard._app.workflows.store import opened_store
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
    scorer = Scorer(fitted).accepting(scoring.accept)
    store = opened_store(scorer, keeping, scoring, reading.parsed(), Terminal())
    serve(scorer, store, checksum, host, port, max_bytes, _announce)


def _announce(url: str) -> None:
    print(f"Listening on {url}", flush=True)
