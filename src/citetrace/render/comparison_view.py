"""A comparison, or one method's explanation, in the terminal."""

from rich.console import Group, RenderableType
from rich.text import Text

from citetrace.comparisons import EXPLAINER_NAMES, Comparison, Explained, in_words
from citetrace.render import comparisons as shown
from citetrace.render.terminal import plain, table

_WORDS_SHOWN = 10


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
