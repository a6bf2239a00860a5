"""Turn examples and ordinary text into tokens: a sequence, and the tokens that are right at its last positions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from citetrace.errors import CitetraceError
from citetrace.model.kv_cache import shared_length
from citetrace.model.tokens import Tokenizer
from citetrace.model.transformer import Transformer
from citetrace.trace.answers import find_answer_pair, side_of
from citetrace.trace.case import encode_prompt, require_room
from citetrace.trace.steering.examples import Example, before_answers

_PASSAGE_TOKENS = 64


@dataclass(frozen=True, eq=False)
class Target:
    """Greedy decoding gives the whole answer exactly if an accepted token is the likeliest at each of its positions."""

    ids: list[int]  # the prompt, the forced start of the reply, and the answer but for its last token
    accepted: Sequence[Sequence[int]]  # for each token of the answer
    group: str = ""

    @property
    def start(self) -> int:
        """The position that predicts the answer's first token."""
        return len(self.ids) - len(self.accepted)


def target_of(model: Transformer, example: Example) -> Target:
    """Tokenise an example. If it does not say where in the reply its answer belongs, the model's own reply does."""
    try:
        return _target(model, example)
    except CitetraceError as error:
        raise CitetraceError(f"{example.place}: {error}") from None


def _target(model: Transformer, example: Example) -> Target:
    tokenizer, forced, right, wrong = model.tokenizer, example.forced, example.right, example.wrong
    chat = not example.raw and tokenizer.frame is not None
    if chat and tokenizer.frame and tokenizer.frame.wraps(example.prompt):  # as a citation's trace has it
        prompt = tokenizer.begin(example.prompt, templated=True).ids
    else:
        prompt = encode_prompt(model, example.prompt, chat=chat).tokens.ids
    if forced is None:
        pair = find_answer_pair(model, prompt, example.prompt, right, chat=chat)
        right, wrong = pair.right.text, pair.wrong.text
        forced = before_answers(tokenizer.decode_continuation(pair.forced), right, wrong)
    reply = tokenizer.continuation(forced + right)
    answer = reply[min(shared_length(tokenizer.continuation(forced), reply), len(reply) - 1) :]
    accepted = [side_of(tokenizer, token, "").tokens for token in answer]
    if wrong.startswith(right) and wrong[len(right) :][:1].isalnum():  # as with 12 for 1: the answer must also end
        accepted.append(_word_ends(tokenizer))
    ids = (prompt + reply)[: len(prompt) + len(reply) - len(answer) + len(accepted) - 1]
    require_room(model, len(ids), "prompt with its answer")
    return Target(ids, accepted, example.group)


@lru_cache(maxsize=1)
def _word_ends(tokenizer: Tokenizer) -> list[int]:
    return [token for token in range(tokenizer.size) if not tokenizer.decode_continuation([token])[:1].isalnum()]


def passages(model: Transformer, text: str) -> list[Target]:
    """Cut ordinary text into short passages, in which each next token is the right one."""
    length = min(_PASSAGE_TOKENS, model.window)
    lines = [model.tokenizer.begin(line.strip(), templated=False).ids for line in text.splitlines() if line.strip()]
    pieces = [ids[start : start + length] for ids in lines for start in range(0, len(ids), length)]
    return [passage(ids) for ids in pieces if len(ids) > 2]


def passage(ids: list[int]) -> Target:
    """Make the target in which each next token is the right one."""
    return Target(ids[:-1], [[token] for token in ids[1:]])
