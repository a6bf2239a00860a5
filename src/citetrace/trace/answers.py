"""Generate the model's answer, and find the one token at which it differs from the right answer or a rival."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from torch import Tensor

from citetrace.errors import CitetraceError
from citetrace.model.runs import Run
from citetrace.model.tokens import Tokenizer
from citetrace.model.transformer import Transformer
from citetrace.text.sentences import find_sentences
from citetrace.text.words import FUNCTION_WORDS, WORD, words
from citetrace.trace.fields import Outcome
from citetrace.trace.phrases import whole_answer

_CHAT_TOKENS = 32
_COMPLETION_TOKENS = 8
_RIVAL_TOKENS = 4
_RIVALS_CONSIDERED = 50
_YES_NO = ("yes", "no")

_NUMBERS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_OTHER_SPELLING = {word: str(n) for n, word in enumerate(_NUMBERS)} | {str(n): word for n, word in enumerate(_NUMBERS)}
_LETTER = r"[^\W_\u3040-\u9fff]"  # of scripts that put spaces between words
_DENIED = re.compile(r"(?:\bnot|n['’]t|\bnever|\bthan|\band|\bor) +(?:\w+ +)?$", re.IGNORECASE)
_CLAUSE_BREAK = re.compile(r"[,;:(\n]|n['’]t\b|\b(?:and|or|but|not|never|than|who|which)\b", re.IGNORECASE)
_ANNOUNCED = re.compile(r"\banswer(?: is)?\W*$", re.IGNORECASE)


@dataclass(frozen=True)
class Side:
    """One of the two answers."""

    text: str
    tokens: list[int]  # the traced token, in each case and with or without a space
    token_text: str


@dataclass(frozen=True)
class AnswerPair:
    """The two answers that a trace compares. If none is expected, `wrong` is the model's, `right` its rival."""

    outcome: Outcome
    reply: str
    forced: list[int]  # the start of the reply, up to the traced token
    right: Side
    wrong: Side
    closed: bool = False  # the model's answer is the likelier of these two, whatever else it might say
    shared: str = ""  # the end of `forced`, with which both answers begin

    @property
    def answer(self) -> Side:
        """The answer that the model gives."""
        return self.right if self.outcome == "right" else self.wrong

    def margin(self, logits: Tensor) -> Tensor:
        """Compute m = log P(right) - log P(wrong): [..., vocabulary] to [...]."""
        return logits[..., self.right.tokens].logsumexp(-1) - logits[..., self.wrong.tokens].logsumexp(-1)

    def from_own_side(self) -> "AnswerPair":
        """Make the model's answer `wrong`, so that a trace finds what caused it even if it is right."""
        return replace(self, outcome="contest", right=self.wrong, wrong=self.right) if self.outcome == "right" else self


@dataclass(frozen=True)
class Generation:
    """A greedy reply."""

    tokens: list[int]
    ends: list[int]  # of each token in `text`
    text: str
    log_probabilities: list[Tensor]  # before each token

    def token_at(self, offset: int) -> int:
        """Find the index of the token that holds this character of `text`."""
        return next((index for index, end in enumerate(self.ends) if end > offset), len(self.tokens) - 1)

    def start_of(self, index: int) -> int:
        """Find the character of `text` at which this token starts."""
        return self.ends[index - 1] if index else 0


def _generate(model: Transformer, ids: Sequence[int]) -> Iterator[tuple[int, Tensor]]:
    """Yield greedy tokens with their distributions, until a special token or the end of the context window."""
    run = Run(ids, remember=True)
    while True:
        (output,) = model.run([run])
        scores = model.logits(output.final[-1:])[0].log_softmax(-1)
        token = int(scores.argmax())
        yield token, scores
        if token in model.tokenizer.special or run.end >= model.window:
            return
        run = Run([token], output.past, run.end, remember=True)


def reply_to(model: Transformer, ids: Sequence[int], expected: str | None, *, chat: bool) -> Generation:
    """Generate about one sentence, and always enough to tell whether it starts with the expected answer."""
    tokenizer = model.tokenizer
    least = len(tokenizer.continuation(expected or "")) + 2
    tokens: list[int] = []
    ends, scores, text = [], [], ""
    for token, score in islice(_generate(model, ids), least + (_CHAT_TOKENS if chat else _COMPLETION_TOKENS)):
        tokens.append(token)
        scores.append(score)
        if token not in tokenizer.special or not text:
            text = tokenizer.decode_continuation(tokens)
        ends.append(len(text))
        if len(tokens) >= least and len(find_sentences(text, wrapped=False)) > 1:
            break
    sentences = find_sentences(text, wrapped=False)
    if len(sentences) > 1 and sentences[0].end > len(expected or ""):
        text = text[: sentences[0].end]
    return Generation(tokens, ends, text, scores)


def full_reply(model: Transformer, ids: Sequence[int], longest: int) -> Generation:
    """Generate up to `longest` tokens. The last is a special token unless the reply was cut short."""
    tokens, scores = map(list, zip(*islice(_generate(model, ids), longest), strict=True))
    spoken = [token for token in tokens if token not in model.tokenizer.special] or tokens
    texts = [model.tokenizer.decode_continuation(spoken[: count + 1]) for count in range(len(tokens))]
    return Generation(tokens, [len(text) for text in texts], texts[-1], scores)


def find_answer_pair(
    model: Transformer, ids: Sequence[int], prompt: str, expected: str | None, *, chat: bool
) -> AnswerPair:
    """Generate a reply, and pair it with the expected answer or else with its strongest rival."""
    reply = reply_to(model, ids, expected, chat=chat)
    if expected is not None and (found := find_expected(reply.text, expected, chat=chat)) is None:
        return _against_expected(model, reply, expected, chat=chat)
    if expected is None:
        found = first_new_word(reply.text, prompt) if chat else len(reply.text) - len(reply.text.lstrip())
    outcome: Outcome = "contest" if expected is None else "right"
    return answer_pair_at(model, ids, reply, found or 0, outcome, len(words(expected or "")))


def answer_pair_at(
    model: Transformer, ids: Sequence[int], reply: Generation, offset: int, outcome: Outcome, length: int = 1
) -> AnswerPair:
    """Pair the `length` words at character `offset` of the reply with their strongest rival."""
    slot = reply.token_at(offset)
    said = side_of(model.tokenizer, reply.tokens[slot], _answer_from(reply, slot, length))
    rival = _rival(model, [*ids, *reply.tokens[:slot]], reply.log_probabilities[slot], said)
    sides = (said, rival) if outcome == "right" else (rival, said)
    return AnswerPair(outcome, reply.text, reply.tokens[:slot], *sides)


def closed_answer_pair(model: Transformer, ids: Sequence[int], expected: str, foil: str) -> AnswerPair:
    """Pair two given answers at the first token where they differ. `reply` is the greedy token there."""
    tokenizer = model.tokenizer
    pairs = list(zip(tokenizer.continuation(expected), tokenizer.continuation(foil), strict=False))
    slot = next((n for n, (a, b) in enumerate(pairs) if _fold(tokenizer, a) != _fold(tokenizer, b)), None)
    if slot is None:
        raise CitetraceError("the expected answer and the foil must differ before either ends")
    forced = [token for token, _ in pairs[:slot]]
    own, scores = next(_generate(model, [*ids, *forced]))
    right, wrong = (side_of(tokenizer, token, text) for token, text in zip(pairs[slot], (expected, foil), strict=True))
    answers = AnswerPair("wrong", tokenizer.decode_continuation([*forced, own]), forced, right, wrong, closed=True)
    return replace(answers, outcome="right") if answers.margin(scores) > 0 else answers


def _against_expected(model: Transformer, reply: Generation, expected: str, *, chat: bool) -> AnswerPair:
    tokenizer = model.tokenizer

    def spelled_at(slot: int) -> str:
        """Space the expected answer as the reply is, so that spacing is not taken for an error."""
        rest = reply.text[reply.start_of(slot) :]
        space = rest[: len(rest) - len(rest.lstrip())]
        return space + expected.strip() if chat or space or not expected[0].isspace() else expected.rstrip()

    def fit(slot: int) -> float:
        tokens = tokenizer.continuation(spelled_at(slot))
        skipped = int(len(tokens) > 1 and tokens[0] == reply.tokens[slot] and slot + 1 < len(reply.tokens))
        pool = side_of(tokenizer, tokens[skipped], "").tokens
        return float(reply.log_probabilities[slot + skipped][pool].logsumexp(0))

    # A chat reply may lead up to its answer: take the word where the expected one would fit best.
    slots = [0]
    if chat and expected.strip().casefold() not in _YES_NO:
        slots += [reply.token_at(match.start()) for match in re.finditer(r"\s\S", reply.text)]
    denied = {reply.token_at(start) for start in _mentions_of(expected, reply.text)}
    first = slot = max((slot for slot in slots if slot not in denied), key=fit, default=0)
    wanted = tokenizer.continuation(spelled_at(first))
    while (
        wanted and slot < len(reply.tokens) - 1 and _fold(tokenizer, wanted[0]) == _fold(tokenizer, reply.tokens[slot])
    ):
        wanted, slot = wanted[1:], slot + 1
    wrong = side_of(tokenizer, reply.tokens[slot], _answer_from(reply, first, len(words(expected)), through=slot))
    if not wanted or wanted[0] in wrong.tokens:  # the model ran on, as with 100 for 10: stopping would have been right
        likely = reply.log_probabilities[slot].topk(_RIVALS_CONSIDERED).indices.tolist()
        others = [token for token in likely if token not in wrong.tokens]
        wanted = [token for token in others if not tokenizer.decode_continuation([token])[:1].isalnum()] or others
    right, shared = (
        side_of(tokenizer, wanted[0], spelled_at(first)),
        reply.text[reply.start_of(first) : reply.start_of(slot)],
    )
    return AnswerPair("wrong", reply.text, reply.tokens[:slot], right, wrong, shared=shared)


def first_new_word(reply: str, prompt: str) -> int:
    """Find the offset of the reply's first content word that is not in the prompt, or else 0."""
    known = (FUNCTION_WORDS | set(words(prompt))).difference(_YES_NO)
    return next((match.start() for match in WORD.finditer(reply) if match[0].casefold() not in known), 0)


def _answer_from(reply: Generation, slot: int, length: int, through: int = 0) -> str:
    """Cut the answer that begins at this token out of the reply. It holds token `through` too."""
    start = reply.start_of(slot)
    return whole_answer(reply.text[start:], reply.ends[max(slot, through)] - start, length)


def _rival(model: Transformer, ids: list[int], scores: Tensor, said: Side) -> Side:
    """Find the likeliest other token, preferring a different word to punctuation or a piece of the same word."""
    tokenizer = model.tokenizer
    others = [token for token in scores.topk(_RIVALS_CONSIDERED).indices.tolist() if token not in said.tokens]
    spoken = said.text.strip().casefold()
    if spoken in _YES_NO:  # any other token would only begin the same answer in other words
        opposite = "No" if spoken == "yes" else "Yes"
        text = said.text.replace(said.text.strip(), opposite.lower() if said.text.islower() else opposite)
        return side_of(tokenizer, tokenizer.continuation(text)[0], text)
    distinct = [t for t in others if (text := _fold(tokenizer, t))[:1].isalnum() and not spoken.startswith(text)]
    content = [token for token in distinct if _fold(tokenizer, token) not in FUNCTION_WORDS.difference(_YES_NO)]
    tokens = ((content if spoken not in FUNCTION_WORDS else []) or distinct or others)[:1]
    if len(ids) < model.window:
        for token, _ in islice(_generate(model, ids + tokens), _RIVAL_TOKENS):
            if not tokenizer.decode_continuation([token])[:1].isalnum():
                break
            tokens.append(token)
    side = side_of(tokenizer, tokens[0], tokenizer.decode_continuation(tokens))
    return replace(side, tokens=[token for token in side.tokens if token not in said.tokens])


def side_of(tokenizer: Tokenizer, token: int, text: str) -> Side:
    """Make an answer that is traced at this token, pooled over its case and leading space."""
    written = tokenizer.decode_continuation([token])
    bare = written.strip()
    spellings = [space + case for space in ("", " ") for case in (bare, bare.lower(), bare.capitalize(), bare.upper())]
    encoded = [tokenizer.continuation(spelling) for spelling in spellings if bare and "\ufffd" not in bare]
    pooled = sorted({token, *(ids[0] for ids in encoded if len(ids) == 1)})
    return Side(text or tokenizer.decode([token]), pooled, written)


def _fold(tokenizer: Tokenizer, token: int) -> str:
    """Equal for tokens that differ only in case or spacing. Bytes that are part of a character stay apart."""
    text = tokenizer.decode_continuation([token])
    return f"\ufffd{token}" if "\ufffd" in text else text.strip().casefold() or text


def _mentions_of(expected: str, reply: str) -> Iterator[int]:
    """Yield the offsets of `expected` as whole words, in any case: 10 is in "ten", not in 100, -10 or 10.5."""
    expected = expected.strip()
    spellings = filter(None, [expected, _OTHER_SPELLING.get(expected.casefold())])
    pattern = "(?:" + "|".join(r"\s+".join(map(re.escape, spelling.split())) for spelling in spellings) + ")"
    if re.match(_LETTER, expected):
        pattern = rf"(?<!{_LETTER}|-)(?<!\d[.,]){pattern}"
    if re.match(_LETTER, expected[-1]):
        pattern += rf"(?!{_LETTER}|[.,]\d)"
    return (match.start() for match in re.finditer(pattern, reply, re.IGNORECASE))


def find_expected(reply: str, expected: str, *, chat: bool) -> int | None:
    """Find the offset at which the reply gives the expected answer, and does not deny it or merely list it.

    A yes or no must come first, and a completion's answer in its first clause.
    """
    for start in _mentions_of(expected, reply):
        before = reply[:start]
        if not words(before) or _ANNOUNCED.search(before):
            return start
        if expected.strip().casefold() not in _YES_NO and not (_DENIED if chat else _CLAUSE_BREAK).search(before):
            return start
    return None


def is_doubtful(prompt: str, reply: str, expected: str, *, chat: bool) -> bool:
    """Tell whether `find_expected` may have erred: it skipped a mention, or took a late one or an echo."""
    found = find_expected(reply, expected, chat=chat)
    if found is None:
        return any(True for _ in _mentions_of(expected, reply))
    echoed = any(True for _ in _mentions_of(expected, prompt))
    return bool(words(reply[:found])) and (echoed or bool(_CLAUSE_BREAK.search(reply[:found])))
