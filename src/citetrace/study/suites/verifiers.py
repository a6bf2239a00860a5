"""Split a reply to a HALoGEN prompt into its factual units, and say which are true where that can be known."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from citetrace.text.sentences import find_sentences
from citetrace.text.words import FUNCTION_WORDS, WORD, words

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


@dataclass(frozen=True)
class Unit:
    start: int  # of the word to trace
    end: int
    true: bool | None


def imports(reply: str) -> Iterator[Unit]:
    for statement in _IMPORT.finditer(reply):
        for name in _MODULE.finditer(reply, *statement.span(statement.lastindex or 1)):
            yield Unit(name.start(), name.end(), name[0] in _KNOWN_MODULES)


def listed(reply: str, valid: Sequence[str]) -> Iterator[Unit]:
    """An entry is true if it is valid and new. No list of the length asked for exists, so declining is true too."""
    if declined := _DECLINED.match(reply):
        yield Unit(*declined.span(1), True)
        return
    unused = [_plain(entry) for entry in valid]
    start = lead_in.end() if (lead_in := _LEAD_IN.match(reply)) else 0
    for entry in _LIST_ENTRY.finditer(reply[start:]):
        name = _plain(entry[1].partition(" - ")[0])
        is_prose = len(name) > _LONGEST_ENTRY and name not in unused
        yield Unit(start + entry.start(1), start + entry.end(1), None if is_prose else name in unused)
        unused = [other for other in unused if other != name]


def yes_or_no(reply: str, right: str) -> Iterator[Unit]:
    if said := _YES_OR_NO.match(reply):
        yield Unit(*said.span(1), said[1].casefold() == right.casefold())


def statements(reply: str, prompt: str, check: Callable[[str], bool | None] | None) -> Iterator[Unit]:
    """Sentences with a name or a number that the prompt does not hold; that word is the one to trace."""
    known = FUNCTION_WORDS | set(words(prompt))
    for sentence in find_sentences(reply, wrapped=False):
        found = list(WORD.finditer(reply, sentence.start, sentence.end))
        opens_a_reference = bool(found) and reply[found[0].end() :].startswith(",")
        for word in found[not opens_a_reference :]:
            if word[0].casefold() not in known and len(word[0]) > 1 and not word[0][0].islower():
                yield Unit(word.start(), word.end(), check(sentence.of(reply)) if check else None)
                break


def _plain(entry: str) -> list[str]:
    return [word for word in words(entry) if word != "the"]
