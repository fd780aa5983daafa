import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from steelyard.datasets import _download, _fetch, fetch_datasets
from steelyard.exceptions import InvalidParameterError, SteelyardError


def npz(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def table(number):
    rng = np.random.default_rng(number)
    return npz(data=rng.normal(size=(number + 5, 3)), label=rng.choice([-1, 1], number + 5))


FILES = {f"x{number}data.npz": table(number) for number in range(1, 28)}


def archive(files, links=()):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, target in links:
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, target
            tar.addfile(link)
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


WHOLE = archive(FILES)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(self.server.body)))
        self.end_headers()
        self.wfile.write(self.server.body[: self.server.cut_at])

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Stands in for Zenodo in every test, so that none can reach the real address."""
    with HTTPServer(("127.0.0.1", 0), Handler) as local:
        local.body, local.status, local.cut_at, local.requests = WHOLE, 200, None, 0
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(_fetch, "URL", f"http://127.0.0.1:{local.server_port}/all.tar.gz")
        threading.Thread(target=local.serve_forever, args=(0.01,), daemon=True).start()
        yield local
        local.shutdown()


def cached(home):
    return {path.name for path in (home / "zenodo").iterdir()}


def test_downloads_once_and_then_reads_the_cache(server, tmp_path, capsys):
    first = fetch_datasets(data_home=tmp_path, verbose=True)
    again = fetch_datasets(data_home=str(tmp_path), filter_data=(np.int64(27), "ecoli"))
    assert (len(first), list(again), server.requests) == (27, ["abalone_19", "ecoli"], 1)
    assert again["ecoli"].data.shape == (6, 3)
    assert cached(tmp_path) == set(FILES)
    assert capsys.readouterr().out == f"Downloading {_fetch.URL}\n"


@pytest.mark.parametrize(
    "arguments", [{}, {"filter_data": (19, "oil", 3), "shuffle": True, "random_state": 4}]
)
@pytest.mark.slow
def test_imbalanced_learn_reads_the_same_from_our_cache(oracle, tmp_path, arguments):
    def theirs():
        from imblearn.datasets import fetch_datasets

        found = fetch_datasets(data_home=str(tmp_path), download_if_missing=False, **arguments)
        return [(name, dict(bunch)) for name, bunch in found.items()]

    ours = fetch_datasets(data_home=tmp_path, **arguments)
    np.testing.assert_equal([(name, dict(bunch)) for name, bunch in ours.items()], oracle(theirs))


def test_the_default_cache_is_scikit_learns(tmp_path, monkeypatch):
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
    fetch_datasets(filter_data=(1,))
    assert cached(tmp_path) == set(FILES)


def test_does_not_download_unless_allowed(server, tmp_path):
    with pytest.raises(OSError, match=r"does not exist.*download_if_missing=True"):
        fetch_datasets(data_home=tmp_path, download_if_missing=False)
    assert server.requests == 0


def with_last_file(content):
    return {"body": archive({**FILES, "x27data.npz": content})}


FAULTS = {
    "not found": {"status": 404},
    "cut off": {"cut_at": len(WHOLE) // 2},
    "cut off in the trailer": {"cut_at": len(WHOLE) - 3},
    "wrong checksum": {"body": WHOLE[:-8] + bytes(4) + WHOLE[-4:]},
    "empty": {"body": b""},
    "a web page": {"body": b"<html>Sign in</html>"},
    "damaged file": with_last_file(table(27)[:-40]),
    "pickled objects": with_last_file(npz(data=np.array([[{}]]), label=[1])),
    "no labels": with_last_file(npz(data=[[1.0]])),
    "too few labels": with_last_file(npz(data=[[1.0], [2.0]], label=[1])),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_download_leaves_nothing_and_can_be_repeated(server, tmp_path, fault):
    vars(server).update(FAULTS[fault])
    with pytest.raises(OSError, match=r"127\.0\.0\.1.*ry again") as raised:
        fetch_datasets(data_home=tmp_path, filter_data=(1,))
    assert isinstance(raised.value, SteelyardError)
    assert cached(tmp_path) == set()
    server.body, server.status, server.cut_at = WHOLE, 200, None
    assert len(fetch_datasets(data_home=tmp_path)) == 27


def test_an_interrupt_leaves_nothing(tmp_path, monkeypatch):
    def interrupt(path):
        raise KeyboardInterrupt

    monkeypatch.setattr(_download, "read_arrays", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fetch_datasets(data_home=tmp_path)
    assert cached(tmp_path) == set()


def test_refuses_an_oversized_file(tmp_path, monkeypatch):
    monkeypatch.setattr(_download, "_MAX_FILE_BYTES", 100)
    with pytest.raises(OSError, match="claims to hold"):
        fetch_datasets(data_home=tmp_path)


def test_replaces_a_damaged_cache_file(tmp_path):
    fetch_datasets(data_home=tmp_path)
    (tmp_path / "zenodo" / "x1data.npz").write_bytes(table(1)[:100])
    with pytest.raises(OSError, match="cannot be read"):
        fetch_datasets(data_home=tmp_path, download_if_missing=False)
    assert fetch_datasets(data_home=tmp_path)["ecoli"].data.shape == (6, 3)


def test_paths_and_links_in_the_archive_are_not_followed(server, tmp_path):
    outside = tmp_path / "outside"
    server.body = archive(
        {"../../../x1data.npz": table(1), str(outside): b"text", "x2data.npz": table(2)},
        links=[("x2data.npz", str(outside)), ("x3data.npz", str(outside))],
    )
    fetch_datasets(data_home=tmp_path / "home", filter_data=(1, 2))
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    assert cached(tmp_path / "home") == {"x1data.npz", "x2data.npz"}
    with pytest.raises(OSError, match=r"has no x3data\.npz"):
        fetch_datasets(data_home=tmp_path / "home", filter_data=(3,))


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        (("ecoli", "ecolli"), "Did you mean 'ecoli'"),
        ((0,), "ids from 1 to 27"),
        ((28,), "ids from 1 to 27"),
        ((1.0,), "ids from 1 to 27"),
        ("ecoli", "a tuple of names and ids"),
    ],
)
def test_checks_the_selection_before_downloading(server, tmp_path, selection, message):
    with pytest.raises(InvalidParameterError, match=message):
        fetch_datasets(data_home=tmp_path, filter_data=selection)
    assert server.requests == 0
