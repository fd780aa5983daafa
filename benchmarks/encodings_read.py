"""Count the small tables that steelyard, and each call of a library, decodes rightly.

    python benchmarks/encodings_read.py

A table counts if its text comes back exactly. chardet and charset-normalizer are tried if they are
installed.
"""

import random
from collections.abc import Callable, Iterator
from contextlib import suppress

from steelyard._io.encoding import decode
from steelyard._io.raw_table import ReadLog
from steelyard.exceptions import DataError

Decoder = Callable[[bytes], str]

# For each language: its encodings, three column names, two labels, and some places.
LANGUAGES = {
    "English, pounds": ("cp1252 utf-8", "id price_£ result", "£0 £500", "£12 £7 £340 £95"),
    "English, quotes": ("cp1252 utf-16-le", "id °C result", "won’t will", "café naïve €5 “ok”"),
    "French": (
        "cp1252 utf-8", "numéro ville état", "accepté refusé", "Orléans Besançon Nîmes Sète"
    ),
    "German": ("cp1252 utf-16", "Nummer Ort Prüfung", "gültig ungültig", "Köln München Gießen Ulm"),
    "Spanish": ("cp1252", "número ciudad decisión", "sí no", "Málaga Logroño Cádiz León"),
    "Portuguese": ("cp1252", "número cidade situação", "sim não", "Belém Maceió Goiânia Viamão"),
    "Swedish": ("cp1252", "nummer ort bedömning", "godkänd underkänd", "Malmö Västerås Umeå Gävle"),
    "Danish": ("cp1252", "nummer by afgørelse", "bestået dumpet", "København Næstved Århus Køge"),
    "Italian": ("cp1252", "numero città esito", "sì no", "Forlì Cefalù Cantù Nardò"),
    "Polish": (
        "cp1250 utf-8", "numer miejscowość błąd", "spłacony zaległy", "Łódź Gdańsk Elbląg Sącz"
    ),
    "Czech": ("cp1250", "číslo město výsledek", "schváleno zamítnuto", "Plzeň Třebíč Děčín Přerov"),
    "Hungarian": ("cp1250", "szám város döntés", "megfelelő hibás", "Győr Pécs Gödöllő Fűzfő"),
    "Turkish": ("cp1254", "sıra şehir sonuç", "evet hayır", "İzmir Muğla Eskişehir Ağrı"),
    "Russian": ("cp1251 utf-8-sig", "номер город итог", "да нет", "Москва Казань Пермь Самара"),
    "Ukrainian": ("cp1251", "номер місто рішення", "так ні", "Київ Львів Харків Одеса"),
    "Greek": ("cp1253", "αριθμός πόλη απόφαση", "ναι όχι", "Αθήνα Πάτρα Λάρισα Βόλος"),
    "Chinese": ("gbk utf-8", "编号 城市 结果", "正常 欺诈", "北京 上海 广州 深圳"),
    "Chinese, yes and no": ("gbk", "序号 地区 是否违约", "是 否", "江苏 浙江 四川 湖南"),
    "Traditional Chinese": ("big5", "編號 縣市 結果", "正常 詐欺", "臺北 高雄 新竹 花蓮"),
    "Japanese": ("cp932", "番号 都市 判定", "はい いいえ", "東京 大阪 さいたま 札幌"),
    "Korean": ("cp949", "번호 도시 결과", "정상 사기", "서울 부산 대구 인천"),
}  # fmt: skip
UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
WINDOWS = ["cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "gb18030", "big5", "cp932", "cp949"]


def tables() -> Iterator[tuple[str, str, bytes]]:
    """Yield four tables for each language and encoding, which differ in where its words are."""
    rng = random.Random(0)
    for language, (encodings, *words) in LANGUAGES.items():
        names, labels, places = map(str.split, words)
        for encoding in encodings.split():
            for shape in ("labels", "names", "places"):
                lines = [",".join(["id", "city", "result"] if shape == "labels" else names)]
                for row in range(40):
                    place = rng.choice(places) if shape == "places" else f"C{rng.randrange(99)}"
                    lines.append(f"{row},{place},{labels[row % 8 == 0]}")
                text = "\n".join(lines) + "\n"
                yield f"{language} {encoding} {shape}", text, text.encode(encoding)
            numbers = (f"{row},{rng.random():.3f},{int(row % 8 == 0)}\n" for row in range(1000))
            text = ",".join(names) + "\n" + "".join(numbers)
            yield f"{language} {encoding} names above numbers", text, text.encode(encoding)


def by_steelyard(data: bytes) -> str:
    return decode(data, None, ReadLog())[0]


def candidates() -> dict[str, Decoder]:
    found: dict[str, Decoder] = {"steelyard": by_steelyard}
    with suppress(ImportError):
        from chardet import detect

        found["chardet"] = lambda data: data.decode(detect(data)["encoding"] or "ascii")
        found["chardet, include_encodings"] = lambda data: data.decode(
            detect(data, include_encodings=UNICODE + WINDOWS)["encoding"] or "ascii"
        )
    with suppress(ImportError):
        from charset_normalizer import from_bytes

        found["charset-normalizer"] = lambda data: str(from_bytes(data).best())
        found["charset-normalizer, cp_isolation"] = lambda data: str(
            from_bytes(data, cp_isolation=UNICODE + WINDOWS).best()
        )
    return found


def outcome(read: Decoder, text: str, data: bytes) -> str:
    try:
        return "right" if read(data).lstrip("\ufeff") == text else "wrong"
    except (DataError, UnicodeError):
        return "refused"


if __name__ == "__main__":
    for name, read in candidates().items():
        found = {"right": [], "refused": [], "wrong": []}
        for case, text, data in tables():
            found[outcome(read, text, data)].append(case)
        print(f"{name}: {', '.join(f'{len(cases)} {kind}' for kind, cases in found.items())}")
        print("   ", "; ".join(found["refused"] + found["wrong"]))
