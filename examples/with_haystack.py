"""A Haystack component that follows a chat generator. `checker` is a `Checker` or a `Client`."""

from haystack import Document, component
from haystack.dataclasses import ChatMessage

from citetrace import Result


@component
class CitationGuard:
    def __init__(self, checker):
        self.checker = checker

    @component.output_types(text=str, result=Result)
    def run(self, query: str, documents: list[Document], replies: list[ChatMessage]):
        result = self.checker.check(question=query, sources=documents, answer=replies[0].text)
        return {"text": result.text(on_flag="drop"), "result": result}
