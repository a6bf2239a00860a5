"""Sentence boundaries, as spans."""

import sentencex

from citetrace.records import Span


def find_sentences(text: str, *, wrapped: bool = True) -> list[Span]:
    """Without the space around them. A stretch with no letter or digit is not a sentence.

    Documents are often `wrapped`, with line breaks inside sentences; in a model's answer a line break ends one.
    """
    spans = []
    offset = 0
    for piece in [text] if wrapped else text.splitlines(keepends=True):
        for boundary in sentencex.get_sentence_boundaries("en", piece):
            sentence = piece[boundary["start_index"] : boundary["end_index"]]
            if any(character.isalnum() for character in sentence):
                start = offset + boundary["start_index"] + len(sentence) - len(sentence.lstrip())
                spans.append(Span(start=start, end=start + len(sentence.strip())))
        offset += len(piece)
    return spans
