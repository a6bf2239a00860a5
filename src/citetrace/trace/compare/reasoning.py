"""Relevance to verbalisation: whether an explanation cites what the model itself says that it went by."""

from collections.abc import Sequence

from citetrace.model.transformer import Transformer
from citetrace.text.words import stem, words
from citetrace.trace.answers import full_reply
from citetrace.trace.case import encode_prompt
from citetrace.trace.compare.report import Answered

_QUESTION = 'Text: {prompt}\n\nYou went on with "{answer}". In one sentence, which words of the text led you to that?'
_LONGEST = 32


def stated_reasoning(model: Transformer, answered: Answered) -> str:
    question = _QUESTION.format(prompt=answered.prompt, answer=(answered.forced + answered.answer).strip())
    ids = encode_prompt(model, question, chat=model.tokenizer.frame is not None).tokens.ids
    return full_reply(model, ids, _LONGEST).text


def is_mentioned(word: str, reasoning: str) -> bool:
    return stem(word.casefold()) in map(stem, words(reasoning))


def relevance(cited: Sequence[str], reasoning: str) -> float:
    return sum(is_mentioned(word, reasoning) for word in cited) / len(cited)
