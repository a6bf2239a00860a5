"""A comparison as tables of text, which the terminal and the HTML report both show."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from rich.console import Group, RenderableType
from rich.text import Text

from citetrace.io.terminal import count, plain, table
from citetrace.trace.compare.report import (
    EXPLAINER_NAMES,
    REFERENCE,
    Comparison,
    Explained,
    MethodRow,
    Section,
    Statistic,
    in_words,
)
from citetrace.trace.views import comparison as shown

SECTION_TITLES: dict[Section, str] = {
    "dss": "DSS and errors",
    "layers": "Where the landmarks fall",
    "classes": "Classes of failure",
    "pathways": "FFN and attention",
    "repair": "Repair, in nats, on errors with a commitment layer",
    "prediction": "Foreseeing an error",
    "stability": "Stability and controls",
    "validation": "Validation of F",
}
_SIGNIFICANT = 0.05

_WORDS_SHOWN = 10


@dataclass(frozen=True)
class Cell:
    text: str
    aside: str = ""
    bar: Statistic | None = None


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    key: str = ""


def short(model: str) -> str:
    return model.rstrip("/").rpartition("/")[2]


def summary(comparison: Comparison) -> str:
    return (
        f"{count(len(comparison.items), 'item')} measured, {len(comparison.skipped)} failed, in {comparison.precision} "
        f"with seed {comparison.seed}. Ranges are 95% intervals."
    )


def cell(figure: Statistic | None, *, n: bool = False, bar: bool = False, interval: bool = True) -> Cell:
    if figure is None:
        return Cell("–")
    asides = [f"{figure.low:z.2f} to {figure.high:z.2f}"] if interval and figure.low is not None else []
    return Cell(f"{figure.value:z.2f}", ", ".join(asides + [f"n={figure.n}"] * n), figure if bar else None)


def method_tables(comparison: Comparison) -> Iterator[Table]:
    for model, grouped in groupby(comparison.methods, lambda row: row.model):
        rows = list(grouped)
        about = f"{short(model)}, {count(rows[0].faithfulness.n, 'item')}"
        test = next((test for test in comparison.anova if test.model == model), None)
        key = "F = 0.5 E + 0.5 A. E favours gradient methods, and A those that resample. ° A reference row."
        if test:
            key += f" ANOVA: F = {test.f:.1f}, p = {test.p:.2g}. * Differs from DST by Tukey's HSD, p < {_SIGNIFICANT}."
        yield _table(
            f"Faithfulness: {about}",
            rows,
            key,
            {
                "F": lambda row: cell(row.faithfulness, bar=True),
                "E": lambda row: cell(row.evidence, interval=False),
                "A": lambda row: cell(row.agreement, interval=False),
                "DST's lead, paired": _lead,
            },
        )
        if rows[0].word_found:
            yield _table(
                f"Planted faults found: {about}",
                sorted(rows, key=lambda row: -(row.word_found.value if row.word_found else 0)),
                "The word must be cited first, and the layer be within one.",
                {
                    "Word": lambda row: cell(row.word_found, bar=True),
                    "DST's lead": lambda row: cell(row.word_behind),
                    "Word and layer": lambda row: cell(row.word_and_layer_found),
                    "Its lead on both": lambda row: cell(row.word_and_layer_behind),
                },
            )
        tasks = {f"{task} ({figure.n})": _of_task(task) for task, figure in rows[0].by_task.items()}
        yield _table(
            f"{'F by task, and cost' if len(tasks) > 1 else 'Cost'}: {about}",
            rows,
            "Times are an item's median."
            + " Said: the share of its words that the model names when asked why." * bool(rows[0].relevance),
            (tasks if len(tasks) > 1 else {})
            | {
                "Said": lambda row: cell(row.relevance, interval=False),
                "Passes": lambda row: Cell("–" if row.passes is None else f"{row.passes:.0f}"),
                "Seconds": lambda row: Cell(f"{row.seconds:.1f}"),
            },
        )


def _of_task(task: str) -> Callable[[MethodRow], Cell]:
    return lambda row: cell(row.by_task[task], interval=False)


def _lead(row: MethodRow) -> Cell:
    shown = cell(row.behind)
    return Cell(shown.text + "*" * (row.tukey_p is not None and row.tukey_p < _SIGNIFICANT), shown.aside)


def _table(title: str, rows: Sequence[MethodRow], key: str, columns: dict[str, Callable[[MethodRow], Cell]]) -> Table:
    cells = [[Cell(method_name(row.method)), *(column(row) for column in columns.values())] for row in rows]
    return _without_empty_columns(Table(title, ["", *columns], cells, key))


def method_name(method: str) -> str:
    return EXPLAINER_NAMES.get(method, method) + "°" * (method in REFERENCE)


def task_tables(comparison: Comparison) -> Iterator[Table]:
    for model, rows in groupby(comparison.tasks, lambda row: row.model):
        cells = [
            [Cell(row.task), *(cell(one, n=True) for one in (row.wrong, row.pairs_right, row.dss, row.sense_dss))]
            for row in rows
        ]
        header = ["", "Wrong", "Both of a pair right", "DSS", "Sense DSS"]
        yield _without_empty_columns(Table(f"Tasks: {short(model)}", header, cells))


def finding_tables(comparison: Comparison) -> Iterator[Table]:
    for (section, model), findings in groupby(comparison.findings, lambda one: (one.section, one.model)):
        title = SECTION_TITLES[section] + (f": {short(model)}" if model and len(comparison.models) > 1 else "")
        yield Table(title, [], [[Cell(one.name), cell(one.figure, n=True)] for one in findings])


def _without_empty_columns(table: Table) -> Table:
    kept = [index for index in range(len(table.header)) if any(row[index].text != "–" for row in table.rows)]
    rows = [[row[index] for index in kept] for row in table.rows]
    return Table(table.title, [table.header[index] for index in kept], rows, table.key)


def comparison_view(comparison: Comparison) -> RenderableType:
    parts: list[RenderableType] = [plain(comparison.suite, "bold"), plain(shown.summary(comparison))]
    for one in (*shown.method_tables(comparison), *shown.task_tables(comparison), *shown.finding_tables(comparison)):
        grid = table(([_text(cell) for cell in row] for row in one.rows), [plain(name) for name in one.header])
        parts += ["", plain(one.title, "bold"), grid, *([plain(one.key, "dim")] if one.key else [])]
    failures = [plain(f"{one.id} failed on {shown.short(one.model)}: {one.error}", "red") for one in comparison.skipped]
    return Group(*parts, "", *(plain(note, "yellow") for note in comparison.notes), *failures)


def _text(cell: shown.Cell) -> Text:
    return plain(cell.text) + plain(f" {cell.aside}" if cell.aside else "", "dim")


def explained_view(explained: Explained) -> RenderableType:
    one = explained.explanation
    title = EXPLAINER_NAMES[one.method] + (f": {EXPLAINER_NAMES[one.chosen]}" if one.chosen else "")
    words = sorted(one.scores, key=lambda word: (word not in one.words, -one.scores[word]))[:_WORDS_SHOWN]
    rows = [(plain(word, "bold" * (word in one.words)), f"{one.scores[word]: z.3f}") for word in words]
    test = "pass" if one.agreement else "fail"
    facts = [
        f"F = {one.faithfulness:.2f}: they have {one.evidence:.0%} of the best saliency, and {test} the causal test."
    ]
    if one.layer is not None:
        facts.append(f"It points to layer {one.layer}.")
    if one.unexplained_variance is not None:
        facts.append(f"The autoencoder leaves {one.unexplained_variance:.0%} of the variance unexplained.")
    lines = [plain(title, "bold"), plain(in_words(explained, one)), plain(" ".join(facts))]
    return Group(*lines, "", table(rows, ["Word", "Score"]))
