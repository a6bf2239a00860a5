"""Validate what a user asks to have traced, before any model is loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ValidationError

from citetrace.errors import CitetraceError, describe
from citetrace.io.fields import get
from citetrace.io.records import AuthoredRecord, Frozen, Id, Limits, Record, Span, validate
from citetrace.io.shapes import Layout, to_native
from citetrace.text.claims import Mention, ParsedAnswer, parse_answer
from citetrace.text.markers import compile_marker
from citetrace.text.words import words


@dataclass(frozen=True)
class Request:
    """A prompt with the user's hints. Hinted words are case-folded and known to be in the prompt."""

    prompt: str
    expected: str | None = None
    raw: bool = False
    trigger: list[str] = field(default_factory=list)
    context: list[str] = field(default_factory=list)
    source_pair: list[str] = field(default_factory=list)
    senses: dict[str, list[str]] = field(default_factory=dict)
    paraphrases: list[str] = field(default_factory=list)
    donor: str | None = None
    topic: Span | None = None  # if set, the rest of the prompt is instruction and is never resampled

    @property
    def named(self) -> set[str]:
        """Every word that a hint names."""
        return {*self.trigger, *self.context, *self.source_pair, *self.senses}

    def without_hints(self) -> "Request":
        """Drop everything that the user said about the cause of the answer."""
        return Request(self.prompt, self.expected, self.raw, topic=self.topic)


class Verdict(Frozen):
    """What a check said of one citation."""

    source: Id
    start: int | None
    verdict: str
    better_source: Id | None = None
    claim: int | None = None


class CitedRecord(AuthoredRecord):
    """A record whose citation is traced."""

    # From `answer --steer` and `--rechoose`. Another program's log may use these names for anything.
    fix: Any = None
    rechosen: Any = None


class _Result(Frozen):
    """The part of a check's `Result` that tracing reads."""

    citations: list[Verdict]


@dataclass(frozen=True)
class CitationRequest:
    """One citation of a record, to be traced."""

    record: Record
    parsed: ParsedAnswer
    mention: Mention  # its id appears in the answer's text
    expected: str | None
    number: int  # from 1
    verdict: Verdict | None


def make_request(
    prompt: str,
    expected: str | None = None,
    *,
    raw: bool = False,
    trigger: Sequence[str] = (),
    context: Sequence[str] = (),
    source_pair: Sequence[str] = (),
    senses: Mapping[str, Sequence[str]] | None = None,
    paraphrases: Sequence[str] = (),
    donor: str | None = None,
) -> Request:
    """Validate the arguments of `Tracer.explain`."""
    request = Request(
        prompt=_text(prompt, "prompt"),
        expected=None if expected is None else _text(expected, "expected answer"),
        raw=raw,
        trigger=_named(trigger, prompt, "trigger"),
        context=_named(context, prompt, "context"),
        source_pair=_named(source_pair, prompt, "source pair's"),
        senses={_named(word, prompt, "ambiguous")[-1]: _senses(word, pair) for word, pair in (senses or {}).items()},
        paraphrases=[_text(paraphrase, "paraphrase") for paraphrase in _listed(paraphrases)],
        donor=None if donor is None else _text(donor, "donor prompt"),
    )
    if raw and prompt.endswith(" "):
        raise CitetraceError("the prompt ends in a space, which derails a model: spaces belong to the next token")
    if both := set(request.trigger) & set(request.context):
        raise CitetraceError(f"the word {min(both)!r} cannot be both trigger and context")
    return request


def own_result(data: Any) -> Any:
    """Find the check's result in a line that is one, or that holds one as `answer` writes it."""
    return data if get(data, "detector") is not None and get(data, "citations") is not None else get(data, "check")


def cited_record(data: Any, layout: Layout | None = None) -> Record:
    """Make a record of one in any shape, or of a check's result that kept its text."""
    if isinstance(data, Record):
        return data
    if data is not None and own_result(data) is data:
        if get(data, "answer") is None or get(data, "sources") is None:
            raise CitetraceError("this result lacks its record's text; check with --keep-text, or give the record too")
        kept = {name: get(get(data, "meta"), name) for name in ("prompt", "generator", "finish", "fix")}
        own = {name: get(data, name) for name in ("id", "question", "answer", "sources")}
        return validate(kept | own, CitedRecord)
    return validate(to_native(data, layout or Layout()), CitedRecord)


def flagged_citations(result: Any) -> list[int]:
    """List the numbers, from 1, of the citations that a check flagged."""
    return [number for number, one in enumerate(_verdicts(result), start=1) if one.verdict not in ("ok", "unchecked")]


def find_citation(
    record: Record,
    number: int,
    expected: str | None,
    marker: str | None,
    limits: Mapping[str, int] | None,
    result: Any = None,
) -> CitationRequest:
    """Validate the arguments of `Tracer.explain_citation`, and find citation `number`, counted from 1.

    Unless an id is `expected`, the check's `result` names it: the better source, or the cited one if that passed.
    """
    source_ids = [source.id for source in record.sources]
    pattern, caps = compile_marker(marker), Limits.of(limits)
    parsed = parse_answer(
        record.answer, source_ids, record.attributions, pattern=pattern, limits=caps, sources=record.sources
    )
    if not 1 <= number <= len(parsed.mentions):
        raise CitetraceError(f"there is no citation {number}: the answer has {len(parsed.mentions)}, counted from 1")
    mention = parsed.mentions[number - 1]
    if mention.span is None:
        raise CitetraceError(f"citation {number} has no id in the text, so there is no token to trace")
    verdict = None if result is None else _verdict_on(_verdicts(result), parsed.mentions, number)
    if verdict and expected is None:
        expected = mention.source if verdict.verdict == "ok" else verdict.better_source
    if not set(source_ids) - {mention.source}:
        raise CitetraceError("the record has no other source that could have been cited")
    if expected is not None and expected not in source_ids:
        raise CitetraceError(f"the expected answer for a citation is a source's id, and none has the id {expected!r}")
    if not record.prompt_is_usable:
        raise CitetraceError("the record's prompt is not valid text")
    return CitationRequest(record, parsed, mention, expected, number, verdict)


def _verdicts(result: Any) -> list[Verdict]:
    try:
        return _Result.model_validate(result.model_dump() if isinstance(result, BaseModel) else result).citations
    except ValidationError as error:
        raise CitetraceError(f"not a check's result: {describe(error)}") from None


def _verdict_on(verdicts: Sequence[Verdict], mentions: Sequence[Mention], number: int) -> Verdict:
    span = mentions[number - 1].span
    same_sources = [one.source for one in verdicts] == [mention.source for mention in mentions]
    if not (same_sources and span and verdicts[number - 1].start == span.start):
        raise CitetraceError("the result is not of this answer: their citations differ")
    return verdicts[number - 1]


def _listed(value: Sequence[str] | None) -> Sequence[str]:
    return [value] if isinstance(value, str) else value or ()


def _text(text: object, what: str) -> str:
    if not isinstance(text, str):
        raise CitetraceError(f"the {what} must be a string, not {type(text).__name__}")
    if not text.strip():
        raise CitetraceError(f"the {what} is empty")
    if any("\ud800" <= character <= "\udfff" for character in text):
        raise CitetraceError(f"the {what} is not valid UTF-8")
    return text


def _named(phrases: Sequence[str], prompt: str, role: str) -> list[str]:
    present = set(words(prompt))
    found = []
    for phrase in _listed(phrases):
        named = words(_text(phrase, f"{role} word"))
        if not named or not present.issuperset(named):
            raise CitetraceError(f"the {role} word {phrase!r} is not in the prompt")
        found += named
    return found


def _senses(word: str, pair: Sequence[str]) -> list[str]:
    senses = [_text(sense, f"sense of {word!r}").strip() for sense in _listed(pair)]
    if len(senses) != 2 or senses[0] == senses[1]:
        raise CitetraceError(f"give two different senses of {word!r}: the right one, then the wrong one")
    return senses
