from __future__ import annotations

from collections import OrderedDict
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

from sklearn.datasets import get_data_home
from sklearn.utils import Bunch, check_random_state

from steelyard._core.arrays import Array
from steelyard._core.params import BOOLEAN, NONE, SEED, Seed, did_you_mean, instance
from steelyard.datasets._download import UNREADABLE, FetchError, download, read_arrays
from steelyard.exceptions import InvalidParameterError

URL = "https://zenodo.org/record/61452/files/benchmark-imbalanced-learn.tar.gz"

# A data set's id is its position here, counted from 1.
NAMES = (
    *("ecoli", "optical_digits", "satimage", "pen_digits", "abalone", "sick_euthyroid"),
    *("spectrometer", "car_eval_34", "isolet", "us_crime", "yeast_ml8", "scene", "libras_move"),
    *("thyroid_sick", "coil_2000", "arrhythmia", "solar_flare_m0", "oil", "car_eval_4"),
    *("wine_quality", "letter_img", "yeast_me2", "webpage", "ozone_level", "mammography"),
    *("protein_homo", "abalone_19"),
)
_FILENAME_OF = {name: f"x{number}data.npz" for number, name in enumerate(NAMES, 1)}

_FOLDER = instance("a path", str, PathLike) | NONE
_SELECTION = instance("a tuple of names and ids, such as ('ecoli',),", tuple, list) | NONE


def fetch_datasets(
    *,
    data_home: str | PathLike[str] | None = None,
    filter_data: tuple[str | int, ...] | list[str | int] | None = None,
    download_if_missing: bool = True,
    random_state: Seed = None,
    shuffle: bool = False,
    verbose: bool = False,
) -> OrderedDict[str, Bunch]:
    """Load the 27 two-class benchmark tables of Zenodo record 61452.

    The first call downloads all of them into a cache, which imbalanced-learn can share.

    Parameters
    ----------
    data_home : path, optional
        The cache is this folder's `zenodo` subfolder. By default, scikit-learn's data folder.
    filter_data : tuple of str or int, optional
        The names or ids to load, by default all: 1 ecoli, 2 optical_digits, 3 satimage,
        4 pen_digits, 5 abalone, 6 sick_euthyroid, 7 spectrometer, 8 car_eval_34, 9 isolet,
        10 us_crime, 11 yeast_ml8, 12 scene, 13 libras_move, 14 thyroid_sick, 15 coil_2000,
        16 arrhythmia, 17 solar_flare_m0, 18 oil, 19 car_eval_4, 20 wine_quality, 21 letter_img,
        22 yeast_me2, 23 webpage, 24 ozone_level, 25 mammography, 26 protein_homo, 27 abalone_19.
    download_if_missing : bool, default=True
        Whether to download when a table is missing from the cache, or damaged.
    random_state : int, RandomState or None, default=None
        Seeds the shuffle.
    shuffle : bool, default=False
        Whether to shuffle the rows.
    verbose : bool, default=False
        Print the address before downloading.

    Returns
    -------
    OrderedDict
        By name, in the order asked for, a `Bunch` with `data`, `target` and `DESCR` (the name).

    Raises
    ------
    OSError
        If a table is not in the cache and cannot or may not be downloaded.

    Examples
    --------
    >>> ecoli = fetch_datasets(filter_data=("ecoli",))["ecoli"]  # doctest: +SKIP
    >>> X, y = ecoli.data, ecoli.target  # doctest: +SKIP
    """
    for rule, parameter, value in (
        (_FOLDER, "data_home", data_home),
        (_SELECTION, "filter_data", filter_data),
        (BOOLEAN, "download_if_missing", download_if_missing),
        (SEED, "random_state", random_state),
        (BOOLEAN, "shuffle", shuffle),
        (BOOLEAN, "verbose", verbose),
    ):
        rule.check(parameter, value, "fetch_datasets")
    names = NAMES if filter_data is None else [_name_of(entry) for entry in filter_data]
    folder = Path(get_data_home(data_home), "zenodo")
    datasets = OrderedDict()
    for name in names:
        X, y = _load(name, folder, download_if_missing, verbose)
        if shuffle:
            order = check_random_state(random_state).permutation(len(y))
            X, y = X[order], y[order]
        datasets[name] = Bunch(data=X, target=y, DESCR=name)
    return datasets


def _name_of(entry: Any) -> str:
    if isinstance(entry, str) and entry in NAMES:
        return entry
    if isinstance(entry, Integral) and 1 <= int(entry) <= len(NAMES):
        return NAMES[int(entry) - 1]
    raise InvalidParameterError(
        f"filter_data asks for {entry!r}, which is no data set.{did_you_mean(entry, NAMES)} "
        f"Give ids from 1 to {len(NAMES)}, or these names: {', '.join(NAMES)}."
    )


def _load(name: str, folder: Path, may_download: bool, verbose: bool) -> tuple[Array, Array]:
    path = folder / _FILENAME_OF[name]
    try:
        return read_arrays(path)
    except UNREADABLE as error:
        if not may_download:
            state = f"cannot be read ({error})" if path.exists() else "does not exist"
            raise FetchError(
                f"The data set {name!r} is not in the cache: {path} {state}. Pass "
                "download_if_missing=True, or a data_home that holds it."
            ) from error
    if verbose:
        print(f"Downloading {URL}")
    download(URL, folder, _FILENAME_OF.values())
    try:
        return read_arrays(path)
    except UNREADABLE as error:
        raise FetchError(
            f"The archive at {URL} has no {path.name}, the file of {name!r}. Leave that data set "
            "out of filter_data."
        ) from error
