"""A file's blame as tables, which the terminal and the macro in blame.html both show."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from rich.console import Group, RenderableType

from citetrace.check.blame_summary import Blame, Causes, Share
from citetrace.check.causes import OF_CLAIMS, OF_REFERENCE, STRAY_CITATION, UNCITED, Finding
from citetrace.io.terminal import count, plain, table


@dataclass(frozen=True)
class BlameTable:
    """A table with what explains it. One with no rows has only its notes."""

    title: str
    header: tuple[str, ...] = ()
    rows: list[tuple[str, ...]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    terms: dict[str, str] = field(default_factory=dict)
    totals: frozenset[int] = frozenset()  # the rows that add up those below them
    numbers: tuple[int, ...] = (1, 2)  # columns


def blame_tables(blame: Blame) -> list[BlameTable]:
    """Lay out a file's blame, leaving out what was not computed or not found."""
    return [one for one in (_flagged(blame), *_reference(blame), *_sources(blame)) if one.rows or one.notes]


def blame_view(blame: Blame) -> RenderableType:
    """Show a file's blame in the terminal."""
    parts: list[RenderableType] = []
    for one in blame_tables(blame):
        indent = "  " * bool(one.totals)
        rows = [
            (plain(first, "bold") if index in one.totals else indent + first, *rest)
            for index, (first, *rest) in enumerate(one.rows)
        ]
        parts += [plain(one.title, "bold"), *[table(rows, one.header)] * bool(rows), *map(plain, one.notes)]
        parts += [*(plain(f"{term}: {meaning}", "dim") for term, meaning in one.terms.items()), ""]
    return Group(*parts)


def _flagged(blame: Blame) -> BlameTable:
    notes = []
    findings = blame.flagged.findings if blame.flagged else {}
    # What the sources contradict may have been right by a passage that was not retrieved.
    unsearched = "uncovered" in findings or ("contradicted" in findings and blame.missed_sources is None)
    if unsearched:
        notes.append("To learn whether the retriever missed a passage, check again with --corpus.")
    if blame.without_cause:
        notes.append(f"Left out: {count(blame.without_cause, 'flagged claim')} stored without a cause; check again.")
    for finding, number, noun in (
        (STRAY_CITATION, blame.stray_citations, "stray citation"),
        (UNCITED, blame.uncited_claims, "uncited claim"),
    ):
        notes += [f"Among the claims that pass, the generator wrote {count(number, noun)}. {finding.meaning}"] * (
            number > 0
        )
    return _causes("Who is to blame for the flagged claims", blame.flagged, OF_CLAIMS, notes, unsearched=unsearched)


def _reference(blame: Blame) -> Iterator[BlameTable]:
    if found := blame.reference:
        stated = f"The answers state {found.stated.count:,} of {count(found.claims, 'claim')} of the references"
        title = "Who is to blame for what the answers lack"
        unsearched = found.absent is not None and "lacked" in found.absent.findings
        yield _causes(
            title, found.absent, OF_REFERENCE, [f"{stated}: {_percent(found.stated)}."], unsearched=unsearched
        )


def _causes(
    title: str, causes: Causes | None, findings: Mapping[str, Finding], notes: list[str], *, unsearched: bool
) -> BlameTable:
    rows: list[tuple[str, ...]] = []
    totals, terms = set[int](), dict[str, str]()
    for side, total in causes.sides.items() if causes else ():
        assert causes
        own = {findings[key]: share for key, share in causes.findings.items() if findings[key].side == side}
        # With no corpus, a count of none would clear a retriever that was never examined.
        unexamined = side == "retriever" and not causes.findings.keys() & {"not_retrieved", "not_in_corpus"}
        totals.add(len(rows))
        figures = ("–", "not known") if unexamined and unsearched else _figures(total)
        rows += [(side.capitalize(), *figures), *((one.label, *_figures(share)) for one, share in own.items())]
        terms |= {one.label: one.meaning for one in own}
    return BlameTable(
        title, ("Blame and cause", "Claims", "Share (95% interval)"), rows, notes, terms, frozenset(totals)
    )


def _sources(blame: Blame) -> Iterator[BlameTable]:
    if miscited := blame.miscited_sources:
        notes = ["There were too many sources to count each exactly, so counts may be low."]
        yield BlameTable(
            "Sources that are often miscited",
            ("Source", "Citations flagged", "Share (95% interval)"),
            [(one.name, f"{one.flagged.count:,} of {one.citations:,}", _percent(one.flagged)) for one in miscited],
            [] if blame.lists_are_complete else notes,
        )
    rows: list[tuple[str, ...]] = [(one.name, f"{one.answers:,}", one.says) for one in blame.missed_sources or ()]
    yield BlameTable("Documents that the retriever missed", ("Document", "Answers", "It says"), rows, numbers=(1,))
    rows = [
        (*(f"{name}: {says}" for name, says in zip(one.names, one.say, strict=True)), f"{one.answers:,}")
        for one in blame.disagreeing_sources or ()
    ]
    yield BlameTable(
        "Sources that contradict each other", ("One says", "The other says", "Answers"), rows, numbers=(2,)
    )


def _figures(share: Share) -> tuple[str, str]:
    return f"{share.count:,}", _percent(share)


def _percent(counted: Share) -> str:
    return f"{counted.share.value:.0%} ({counted.share.low * 100:.0f} to {counted.share.high * 100:.0f})"
