"""Time the reading and the checking of PDFs of 50 and 500 pages, each in a new process, and measure its memory.

The pages have two columns of varied prose, a running head and a page number, and sentences run over their ends.

Usage: python benchmarks/documents.py [--keep FOLDER] [--detector NAME]
"""

import argparse
import json
import random
import re
import resource
import tempfile
import textwrap
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path

import psutil

from citetrace.io.documents import read_document
from citetrace.io.records import Limits

LINES, LETTERS = 54, 50  # of a column


def pdf(contents: list[bytes], catalog: str = "", trailer: str = "", page: str = "") -> bytes:
    """Make a PDF of pages' content streams, in which /R is Helvetica and /B its bold."""
    font = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica{}/Encoding/WinAnsiEncoding>>"
    resources = f"/Resources<</Font<</R{font.format('')}/B{font.format('-Bold')}>>>>"
    kids = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(contents)))
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{catalog}>>".encode(),
        f"<</Type/Pages/Kids[{kids}]/Count {len(contents)}/MediaBox[0 0 612 792]{resources}>>".encode(),
    ]
    for packed in map(zlib.compress, contents):
        objects.append(f"<</Type/Page/Parent 2 0 R/Contents {len(objects) + 2} 0 R{page}>>".encode())
        objects.append(b"<</Length %d/Filter/FlateDecode>>stream\n%s\nendstream" % (len(packed), packed))
    data, table = bytearray(b"%PDF-1.7\n"), "0000000000 65535 f \n"
    for number, body in enumerate(objects, start=1):
        table += f"{len(data):010} 00000 n \n"
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    size = len(objects) + 1
    end = f"xref\n0 {size}\n{table}trailer<</Size {size}/Root 1 0 R{trailer}>>\nstartxref\n{len(data)}\n%%EOF\n"
    return bytes(data) + end.encode()


def drawn(text: str, x: float, y: float, size: float = 10, font: str = "R") -> bytes:
    """Draw text at a distance from the page's left and top."""
    return f"BT/{font} {size} Tf {x} {792 - y} Td<{text.encode('cp1252').hex()}>Tj ET\n".encode()


def sentences() -> Iterator[str]:
    """Yield the workplace sources' English sentences in random order, each time with other figures."""
    rows = (Path(__file__).parent / "data/workplace_fit.jsonl").read_text(encoding="utf-8").splitlines()
    texts = [one["text"] for row in map(json.loads, rows) if row["source_language"] == "en" for one in row["sources"]]
    found = {one for text in texts for one in re.split(r"(?<=\.) |\n", text)}
    plain = sorted(one for one in found if re.fullmatch(r"[A-Z][A-Za-z0-9 ,'$%]{40,200}[a-z]{3}\.", one))
    rng = random.Random(0)
    while True:
        yield re.sub(r"\d", lambda _: rng.choice("123456789"), rng.choice(plain))


def write(path: Path, pages: int) -> list[str]:
    """Write a PDF, and give its sentences."""
    prose, lines, written = sentences(), [], []
    while len(lines) < 2 * LINES * pages - 30:
        written += (paragraph := [next(prose) for _ in range(2 + len(lines) % 4)])
        lines += [*textwrap.wrap(" ".join(paragraph), LETTERS), ""]
    contents = []
    for page in range(pages):
        own = enumerate(lines[2 * LINES * page : 2 * LINES * (page + 1)])
        body = [drawn(line, 54 + 260 * (at // LINES), 80 + 12 * (at % LINES)) for at, line in own if line]
        contents.append(b"".join([drawn("Staff Handbook", 54, 45, 8), *body, drawn(str(page + 1), 300, 760, 8)]))
    path.write_bytes(pdf(contents))
    return written


def measure(path: Path) -> tuple[str, float, float]:
    start = time.process_time()
    text = read_document(path, Limits(), print)["text"]
    return text, time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def measure_check(path: Path, written: list[str], detector: str) -> str:
    """Check twelve of the PDF's sentences: a third cite the file, a third its first page, and a third nothing."""
    from citetrace import Checker

    checker, markers = Checker(detector), cycle([f" [{path.name}]", f" [{path.name}, p. 1]", ""])
    checker.check(sources=written[:2], answer=f"{written[0]} [1]")
    answer = " ".join(f"{one[:-1]}{next(markers)}." for one in random.Random(0).sample(written[99:], 12))
    start, before = time.perf_counter(), psutil.Process().memory_info().rss / 1e6
    verdicts = Counter(claim.verdict for claim in checker.check(sources=path, answer=answer).claims)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    return f"  checked in {seconds:.1f} s, peak {peak - before:.0f} MB above the model's {before:.0f}: {dict(verdicts)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="where to leave the PDFs")
    parser.add_argument("--detector", default="default")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for pages in (50, 500):
            written = write(folder / f"{pages}.pdf", pages)
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                text, seconds, megabytes = pool.submit(measure, folder / f"{pages}.pdf").result()
            read = set(re.split(r"(?<=\.) |\n", text))
            whole = f"{sum(one in read for one in written):,} of {len(written):,} sentences whole"
            print(
                f"{pages} pages, {len(text):,} characters: {seconds:.1f} CPU seconds, peak {megabytes:.0f} MB, {whole}"
            )
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                print(pool.submit(measure_check, folder / f"{pages}.pdf", written, arguments.detector).result())


if __name__ == "__main__":
    main()
