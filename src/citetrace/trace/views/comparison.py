"""Lay a comparison out as tables, which the page shares, and show it in the terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from rich.console import Group, RenderableType
from rich.text import Text

from citetrace.io.terminal import count, plain, table
from citetrace.trace.compare.explainers import EXPLAINERS, REFERENCE
from citetrace.trace.compare.report import ComparisonFields, Explained, MethodRow, Section, Statistic, in_words

_SECTION_TITLES: dict[Section, str] = {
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
_SAID = " Said: the share of its words that the model names when asked why."


@dataclass(frozen=True)
class Cell:
    """A table cell, with a dimmer aside and, on the page, a bar."""

    text: str
    aside: str = ""
    bar: Statistic | None = None


@dataclass(frozen=True)
class Table:
    """A titled table."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    key: str = ""  # the legend


def model_names(comparison: ComparisonFields) -> dict[str, str]:
    """Drop the owner or folder from each model's name, unless two would then share one."""
    short = {model: model.rstrip("/").rpartition("/")[2] for model in comparison.models}
    return short if len(set(short.values())) == len(short) else {model: model for model in short}


def summary(comparison: ComparisonFields) -> str:
    """Say how many items were measured, and with which settings."""
    return (
        f"{count(len(comparison.items), 'item')} measured, {len(comparison.skipped)} failed, in {comparison.precision} "
        f"with seed {comparison.seed}. Ranges are 95% intervals."
    )


def _cell(figure: Statistic | None, *, n: bool = False, bar: bool = False, interval: bool = True) -> Cell:
    if figure is None:
        return Cell("–")
    asides = [f"{figure.low:z.2f} to {figure.high:z.2f}"] if interval and figure.low is not None else []
    return Cell(f"{figure.value:z.2f}", ", ".join(asides + [f"n={figure.n}"] * n), figure if bar else None)


def method_tables(comparison: ComparisonFields) -> Iterator[Table]:
    """Yield each model's tables of faithfulness, planted faults found, and cost."""
    for model, grouped in groupby(comparison.methods, lambda row: row.model):
        rows = list(grouped)
        about = f"{model_names(comparison)[model]}, {count(rows[0].faithfulness.n, 'item')}"
        test = next((test for test in comparison.anova if test.model == model), None)
        key = "F = 0.5 E + 0.5 A. E favours gradient methods, and A those that resample. ° A plain baseline."
        if test:
            key += f" ANOVA, the test of whether any methods differ: statistic {test.f:.1f}, p = {test.p:.2g}."
            key += f" * Differs from DST by Tukey's test of all pairs, p < {_SIGNIFICANT}."
        yield _table(f"Faithfulness: {about}", [_faithfulness_row(row) for row in rows], key)
        if rows[0].word_found:
            ranked = sorted(rows, key=lambda row: -(row.word_found.value if row.word_found else 0))
            key = "Each fault is an added attention head that reads one word in one layer, and pushes a wrong answer."
            key += " The word must be cited first, and the layer be within one."
            yield _table(f"Planted faults found: {about}", [_faults_row(row) for row in ranked], key)
        title = "F by task, and cost" if len(rows[0].by_task) > 1 else "Cost"
        key = "A task's number of items is in brackets. " * (len(rows[0].by_task) > 1) + "Times are an item's median."
        yield _table(f"{title}: {about}", [_cost_row(row) for row in rows], key)


def _faithfulness_row(row: MethodRow) -> dict[str, Cell]:
    lead, star = _cell(row.behind), "*" if row.tukey_p is not None and row.tukey_p < _SIGNIFICANT else ""
    return {
        "": Cell(method_name(row.method)),
        "F": _cell(row.faithfulness, bar=True),
        "E": _cell(row.evidence, interval=False),
        "A": _cell(row.agreement, interval=False),
        "DST's lead, paired": Cell(lead.text + star, lead.aside),
    }


def _faults_row(row: MethodRow) -> dict[str, Cell]:
    return {
        "": Cell(method_name(row.method)),
        "Word": _cell(row.word_found, bar=True),
        "DST's lead": _cell(row.word_behind),
        "Word and layer": _cell(row.word_and_layer_found),
        "Its lead on both": _cell(row.word_and_layer_behind),
    }


def _cost_row(row: MethodRow) -> dict[str, Cell]:
    tasks = {f"{task} ({figure.n})": _cell(figure, interval=False) for task, figure in row.by_task.items()}
    return {
        "": Cell(method_name(row.method)),
        **(tasks if len(tasks) > 1 else {}),
        "Said": _cell(row.relevance, interval=False),
        "Passes": Cell("–" if row.passes is None else f"{row.passes:.0f}"),
        "Seconds": Cell(f"{row.seconds:.1f}"),
    }


def _table(title: str, rows: list[dict[str, Cell]], key: str = "") -> Table:
    header = [name for name in rows[0] if any(row[name].text != "–" for row in rows)]
    return Table(title, header, [[row[name] for name in header] for row in rows], key)


def method_name(method: str) -> str:
    """Give a method's title, with ° for a reference method."""
    return (EXPLAINERS[method].title if method in EXPLAINERS else method) + "°" * (method in REFERENCE)


def task_tables(comparison: ComparisonFields) -> Iterator[Table]:
    """Yield each model's table of error rates and DSS by task."""
    columns = {"Wrong": "wrong", "Both of a pair right": "pairs_right", "DSS": "dss", "Sense DSS": "sense_dss"}
    for model, tasks in groupby(comparison.tasks, lambda row: row.model):
        rows = [
            {"": Cell(t.task)} | {k: _cell(getattr(t, field), n=True) for k, field in columns.items()} for t in tasks
        ]
        yield _table(f"Tasks: {model_names(comparison)[model]}", rows)


def finding_tables(comparison: ComparisonFields) -> Iterator[Table]:
    """Yield a table for each section of the findings and each model."""
    names = model_names(comparison)
    for (section, model), findings in groupby(comparison.findings, lambda one: (one.section, one.model)):
        title = _SECTION_TITLES[section] + (f": {names[model]}" if model and len(names) > 1 else "")
        yield Table(title, [], [[Cell(one.name), _cell(one.figure, n=True)] for one in findings])


def comparison_view(comparison: ComparisonFields) -> RenderableType:
    """Render a comparison for the terminal."""
    parts: list[RenderableType] = [plain(comparison.suite, "bold"), plain(summary(comparison))]
    for one in (*method_tables(comparison), *task_tables(comparison), *finding_tables(comparison)):
        grid = table(([_text(cell) for cell in row] for row in one.rows), [plain(name) for name in one.header])
        key = one.key + _SAID * ("Said" in one.header)
        parts += ["", plain(one.title, "bold"), grid, *([plain(key, "dim")] if key else [])]
    names = model_names(comparison)
    failures = [plain(f"{one.id} failed on {names[one.model]}: {one.error}", "red") for one in comparison.skipped]
    return Group(*parts, "", *(plain(note, "yellow") for note in comparison.notes), *failures)


def _text(cell: Cell) -> Text:
    return plain(cell.text) + plain(f" {cell.aside}" if cell.aside else "", "dim")


def explained_view(explained: Explained) -> RenderableType:
    """Render one method's explanation for the terminal."""
    one = explained.explanation
    title = EXPLAINERS[one.method].title + (f": {EXPLAINERS[one.chosen].title}" if one.chosen else "")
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
