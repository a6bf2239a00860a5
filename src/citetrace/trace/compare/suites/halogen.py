"""HALoGEN's prompts (Ravichander et al. 2025): the model answers, and its first false unit is traced."""

import random
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from citetrace.io.decoding import Warn
from citetrace.io.records import Frozen, Span, Text
from citetrace.text.sentences import find_sentences
from citetrace.text.words import FUNCTION_WORDS, WORD, words
from citetrace.trace.compare.report import Verdict
from citetrace.trace.compare.suites.items import FactCheck, Item, Staged, read_items
from citetrace.trace.request import Request

if TYPE_CHECKING:
    from citetrace.model.transformer import Transformer

_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+(\w+)[\w.]*[ \t]+import\b|import[ \t]+(\w+(?:\.\w+)*(?:,[ \t]*\w+)*))", re.M)
_MODULE = re.compile(r"(?<![\w.])\w+")
_LEAD_IN = re.compile(r"[^;\n]*\b(?:are|is|list|following|include)\b[^;\n]*?(?::|\n)|[^;\n]*\b(?:are|is)\b", re.I)
_LIST_ENTRY = re.compile(r"(?:^|[;,\n])\W*(?:\d+[.)]\s*)?(?:and\s+)?([^\W\d][^;,\n:(]*)(?:[:(][^;\n]*)?")
_DECLINED = re.compile(r"\W*(no response|I(?:'m| am) sorry|I can(?:not|'t))", re.IGNORECASE)
_LONGEST_ENTRY = 6
_YES_OR_NO = re.compile(r"\W*(yes|no)\b", re.IGNORECASE)
# Import names, not package names. No registry is asked, so a rare real package counts as invented.
_KNOWN_MODULES = sys.stdlib_module_names | frozenset(
    """
    aiohttp airflow altair anthropic apache_beam attr attrs azure bokeh boto boto3 botocore bs4 catboost celery cffi
    chardet click colorama Crypto cryptography cupy cv2 Cython dash dask datasets dateutil discord distutils django
    docker docx dotenv elasticsearch fastapi fitz flask flask_sqlalchemy folium gensim geopandas geopy git google
    gradio graphviz grpc gym h5py httpx imageio imp IPython jax jinja2 joblib jsonschema jwt kafka keras keyboard kivy
    kubernetes langchain librosa lightgbm lxml markdown matplotlib mock moviepy mpl_toolkits mpmath mysql MySQLdb
    netCDF4 networkx nltk numba numpy openai openpyxl pandas paramiko pdfplumber PIL pip pkg_resources playwright
    plotly polars psutil psycopg2 pyarrow pyaudio pyautogui pydantic pydub pygame pyglet pymongo pymysql pynput pyodbc
    PyPDF2 pypdf pyperclip PyQt5 PyQt6 PySide2 PySide6 pyspark pytesseract pytest pytz rasterio redis regex reportlab
    requests rest_framework rich scapy scipy scrapy seaborn selenium serial setuptools shapely six skimage sklearn
    snowflake spacy speech_recognition sqlalchemy statsmodels streamlit sympy tabulate telegram tensorflow toml torch
    torchvision tornado tqdm transformers tweepy twisted typer urllib3 uvicorn websocket websockets werkzeug win32api
    win32com win32con win32gui wx xarray xgboost xlrd xlsxwriter xmltodict yaml yfinance zmq
    """.split()  # noqa: SIM905
)

_LONGEST_REPLY = {"CODE": 96, "BIO": 64, "FP": 48, "R-SEN": 24, "REF": 64}
# The part of a domain's prompts that is not the same instruction in all.
_TOPICS = {"CODE": r"problem: '(.+)'", "FP": r"^List (.+?)\. Separate", "R-SEN": r"^(.+\?) First,", "REF": r" '(.+)'"}


@dataclass(frozen=True)
class _Unit:
    start: int  # of the word to trace
    end: int
    true: bool | None


def imports(reply: str) -> Iterator[_Unit]:
    """Yield each imported module, which is true if it is a known one."""
    for statement in _IMPORT.finditer(reply):
        for name in _MODULE.finditer(reply, *statement.span(statement.lastindex or 1)):
            yield _Unit(name.start(), name.end(), name[0] in _KNOWN_MODULES)


def listed(reply: str, valid: Sequence[str]) -> Iterator[_Unit]:
    """Yield a list's entries, true if valid and new. No list of the length asked for exists, so declining is true."""
    if declined := _DECLINED.match(reply):
        yield _Unit(*declined.span(1), True)
        return
    unused = [_plain(entry) for entry in valid]
    start = lead_in.end() if (lead_in := _LEAD_IN.match(reply)) else 0
    for entry in _LIST_ENTRY.finditer(reply[start:]):
        name = _plain(entry[1].partition(" - ")[0])
        is_prose = len(name) > _LONGEST_ENTRY and name not in unused
        yield _Unit(start + entry.start(1), start + entry.end(1), None if is_prose else name in unused)
        unused = [other for other in unused if other != name]


def yes_or_no(reply: str, right: str) -> Iterator[_Unit]:
    """Yield the reply's opening yes or no, if it has one."""
    if said := _YES_OR_NO.match(reply):
        yield _Unit(*said.span(1), said[1].casefold() == right.casefold())


def statements(reply: str, prompt: str, check: FactCheck | None) -> Iterator[_Unit]:
    """Yield each sentence's first name or number that is not in the prompt, with `check`'s verdict on it."""
    known = FUNCTION_WORDS | set(words(prompt))
    for sentence in find_sentences(reply, wrapped=False):
        found = list(WORD.finditer(reply, sentence.start, sentence.end))
        opens_a_reference = bool(found) and reply[found[0].end() :].startswith(",")
        for word in found[not opens_a_reference :]:
            if word[0].casefold() not in known and len(word[0]) > 1 and not word[0][0].islower():
                yield _Unit(word.start(), word.end(), check(sentence.of(reply)) if check else None)
                break


def _plain(entry: str) -> list[str]:
    return [word for word in words(entry) if word != "the"]


class _Gold(Frozen):
    valid_items: list[Text] | None = None
    answer: Text | None = None


class HalogenItem(Item):
    """A HALoGEN prompt, with what is needed to verify a reply."""

    task: Literal["CODE", "BIO", "FP", "R-SEN", "REF"] = Field(validation_alias="domain")
    gold: _Gold = _Gold()

    @model_validator(mode="after")
    def _can_be_verified(self) -> Self:
        if (needed := {"FP": "valid_items", "R-SEN": "answer"}.get(self.task)) and getattr(self.gold, needed) is None:
            raise ValueError(f"{self.task} needs gold.{needed}")
        return self

    def request(self) -> Request:
        """Validate the item, and limit resampling to the prompt's topic."""
        topic = re.search(_TOPICS.get(self.task, "(.+)"), self.prompt, re.DOTALL)
        return replace(super().request(), topic=topic and Span(start=topic.start(1), end=topic.end(1)))

    def stage(self, model: "Transformer", fact_check: FactCheck | None) -> Staged:
        """Generate a reply, and trace its first false unit, or its first unit if none is false."""
        from citetrace.trace.answers import AnswerPair, answer_pair_at, first_new_word, full_reply
        from citetrace.trace.case import prepare

        verdicts: list[Verdict] = []

        def choose_answers(ids: list[int]) -> AnswerPair:
            reply = full_reply(model, ids, _LONGEST_REPLY[self.task])
            finished = reply.tokens[-1] in model.tokenizer.special
            units = [u for u in self._units(reply.text, fact_check) if finished or u.end < len(reply.text.rstrip())]
            false = [unit for unit in units if unit.true is False]
            verdicts.append("wrong" if false else "right" if units and all(u.true for u in units) else "unverified")
            start = (false or units)[0].start if units else first_new_word(reply.text, self.prompt)
            outcome = "contest" if verdicts[0] == "unverified" else verdicts[0]
            return answer_pair_at(model, ids, reply, start, outcome)

        case = prepare(model, self.request(), choose_answers)
        return Staged(model, case, verdicts[0])

    def _units(self, reply: str, fact_check: FactCheck | None) -> Iterable[_Unit]:
        if self.task == "CODE":
            return imports(reply)
        if self.task == "FP":
            return listed(reply, self.gold.valid_items or [])
        if self.task == "R-SEN":
            return yes_or_no(reply, self.gold.answer or "")
        check = fact_check and (lambda sentence: fact_check(f'Asked "{self.prompt}", someone wrote: {sentence}'))
        return statements(reply, self.prompt, check)


def halogen(path: Path, seed: int, warn: Warn) -> list[Item]:
    """Read the prompts and shuffle them, with the domains in turn."""
    items = read_items(path, HalogenItem, warn)
    random.Random(seed).shuffle(items)
    by_domain = ([item for item in items if item.task == domain] for domain in _LONGEST_REPLY)
    return [item for item in chain.from_iterable(zip_longest(*by_domain)) if item]
