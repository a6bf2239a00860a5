"""Read each provider's citations. `_READERS` tells them apart by a field that only they have."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from citetrace.errors import CitetraceError
from citetrace.io.fields import get, get_text, items, present
from citetrace.io.frameworks import read_document
from citetrace.io.origins import origin_of
from citetrace.io.records import as_id
from citetrace.io.replies.reply import Among, Block, Carried, Citation, Reply, whole_number

_LINK = re.compile(r"\(?\[[^\]]*\](?:\(\S*\))?\)?|【[^】]*】")
_LONGEST_LINK = 5_000


def add_citations(reply: Reply, block: Block, holder: Any) -> None:
    """Add the citations, annotations and grounding that `holder` gives for the text of `block`."""
    cited = get(holder, "citations")
    for citation in list(cited) if isinstance(cited, dict) else items(cited):
        if isinstance(citation, str | int):
            if "://" not in str(citation):  # Perplexity lists the addresses that its markers count through
                reply.citations.append(Citation(*block.whole, citation))
        elif not _add(reply, block, citation) and not items(get(citation, "document")):  # Open WebUI's are sources
            raise CitetraceError("a citation is of no known shape")
    for annotation in items(get(holder, "annotations") or get(get(holder, "additional_kwargs"), "annotations")):
        kind = get_text(annotation, "type") or ""
        if kind == "non_standard_annotation":  # LangChain's wrapper
            annotation = get(annotation, "value")
            kind = get_text(annotation, "type") or ""
        has_source = get(annotation, "url", "url_citation", "file_id", "file_citation") is not None
        has_place = get(get(annotation, "url_citation") or annotation, "start_index", "index") is not None
        cites = kind.endswith(("citation", "_location")) or (has_source and has_place and kind != "file_path")
        if cites and not _add(reply, block, annotation):
            _named(reply, block, annotation)  # it names nothing, and is reported as citing no source
    if grounding := get(holder, "grounding_metadata") or get(get(holder, "response_metadata"), "grounding_metadata"):
        _add_grounding(reply, block, grounding)


def is_placed(citation: Any) -> bool:
    """Tell Cohere's and Bedrock's citations from whatever else a log may keep under that name."""
    spanned = get(citation, "start") is not None and get(citation, "sources", "document_ids")
    return bool(spanned or get(citation, "generated_response_part"))


def _add(reply: Reply, block: Block, citation: Any) -> bool:
    if isinstance(citation, Mapping) and isinstance(extras := citation.get("extras"), Mapping):
        citation = {**extras, **citation}  # LangChain keeps the provider's own fields there
    if (reader := next((one for names, one in _READERS if get(citation, *names) is not None), None)) is not None:
        reader(reply, block, citation)
    return reader is not None


def _counted(reply: Reply, block: Block, citation: Any) -> None:
    """Anthropic's, and Bedrock Converse's, which are the same under `location`. Their offsets are in the source."""
    location = get(citation, "location")
    pages = get(location, "document_page")
    place = pages or get(location, "document_char", "document_chunk", "search_result_location") or citation
    told = _told(citation) | origin_of({"page": get(citation, "start_page_number") or get(pages, "start")})
    among: Among = "document" if get(place, "search_result_index") is None else "search_result"
    if (index := get(place, f"{among}_index")) is None:
        _named(reply, block, citation)
    else:
        reply.citations.append(Citation(*block.whole, whole_number(index), among, told))


def _cohere(reply: Reply, block: Block, citation: Any) -> None:
    reply.shows_every_key = True
    part = block.part(get(citation, "content_index"))
    kind = get(citation, "type")
    of_answer = kind not in ("THINKING_CONTENT", "PLAN") and bool(kind or part.text)
    listed = items(get(citation, "sources", "document_ids"))
    sources = {one if isinstance(one, str) else as_id(get(one, "id") or one): one for one in listed}
    for name, source in sources.items():
        if document := get(source, "document", "tool_output"):
            reply.carried.append(Carried({"id": name, "data": document}))
    if of_answer and sources:
        span = (part if part.text else block).span(*(get(citation, key) for key in ("start", "end", "text")))
        reply.citations += (Citation(*span, name) for name in sources)


def _knowledge_base(reply: Reply, block: Block, citation: Any) -> None:
    """Bedrock's RetrieveAndGenerate. Its `end` may be the last character or the next, so its words decide."""
    part = get(get(citation, "generated_response_part"), "text_response_part")
    span, words = get(part, "span"), get(part, "text")
    start, end = block.span(get(span, "start") or 0, get(span, "end") or len(block.text), words)
    reply.listed = reply.listed or []  # a refusal has no references
    for reference in items(get(citation, "retrieved_references")):
        index = reply.add_chunk(read_document(reference), once=True)  # each sentence repeats its chunks
        reply.citations.append(Citation(start, min(end, block.whole[1]), index, "chunk"))


def _add_grounding(reply: Reply, block: Block, grounding: Any) -> None:
    """Gemini's. Offsets count bytes within one part, and JSON leaves out a zero."""
    chunks = [reply.add_chunk(_chunk(one)) for one in items(get(grounding, "grounding_chunks"))]
    first = next((part for part in block.parts if part.text), block)
    for support in items(get(grounding, "grounding_supports")):
        segment = get(support, "segment")
        part, words = block.part(get(segment, "part_index") or 0), get_text(segment, "text")
        part = part if part.text else first  # the part that is named may be a thought, which a stream drops
        offsets = get(segment, "start_index") or 0, get(segment, "end_index") or 0
        start, end = part.span(*offsets, words, in_bytes=True)
        # Parts that were gathered from a stream are counted as one.
        if end > part.whole[1] or (words and not part.text.startswith(words, start - part.start)):
            start, end = block.span(*offsets, words, in_bytes=True)
        for index in map(whole_number, items(get(support, "grounding_chunk_indices"))):
            reply.citations.append(Citation(start, end, chunks[index] if 0 <= index < len(chunks) else index, "chunk"))


def _chunk(chunk: Any) -> dict[str, Any]:
    inner = get(chunk, "retrieved_context", "web", "maps", "image")
    rag = get(inner, "rag_chunk")
    page = get(inner, "page_number") or get(get(rag, "page_span"), "first_page")
    about = {"uri": get(inner, "uri", "source_uri"), "page": page}
    return present({"title": get(inner, "title"), "text": get(inner, "text") or get(rag, "text")}) | origin_of(about)


def _langchain_grounding(reply: Reply, block: Block, citation: Any) -> None:
    """Gemini's, as LangChain converts it: `cited_text` is then the answer's own words, and no evidence."""
    if (index := get(get(citation, "google_ai_metadata"), "grounding_chunk_index")) is None:
        _named(reply, block, citation)
        return
    offsets = get(citation, "start_index") or 0, get(citation, "end_index") or 0
    span = block.span(*offsets, get(citation, "cited_text"), in_bytes=True)
    told = present({"title": get_text(citation, "title"), "url": get_text(citation, "url")})
    reply.citations.append(Citation(*span, whole_number(index), "chunk", told))


def _named(reply: Reply, block: Block, citation: Any) -> None:
    """One that names an address or a file, or only a title or a quotation: OpenAI's, LangChain's, a web search's."""
    inner = get(citation, "url_citation", "file_citation") or citation
    holder = citation if get(citation, "start_index", "end_index", "index") is not None else inner
    told, (start, end) = _told(inner), block.whole
    if (last := get(holder, "end_index", "index")) is not None:
        start, end = block.span(get(holder, "start_index", "index") or 0, last)
        # Where LangChain converts Gemini's interactions, it fills `cited_text` with the answer's own words.
        is_converted = (get_text(citation, "id") or "").startswith("lc_")
        if is_converted and len(quote := told.get("text", "")) == end - start:
            told = present(told | {"text": None}) if block.text.startswith(quote, start - block.start) else told
    if (name := get(inner, "file_id", "document_uri") or told.get("url")) is not None:
        reply.carried.append(Carried(told | {"id": (name := as_id(name))}))
    if last == 0 and "url" in told:  # OpenRouter lists what it found, without saying where that is used
        return
    within = start - block.start, end - block.start
    is_marker = 0 <= within[0] < within[1] <= min(within[0] + _LONGEST_LINK, len(block.text))
    is_marker = is_marker and bool(_LINK.fullmatch(block.text, *within))
    reply.citations.append(Citation(start, end, name, told=told, is_marker=is_marker))


def _told(citation: Any) -> dict[str, Any]:
    """Gather what a citation says of its source."""
    excerpts = "\n".join(get_text(one, "text") or "" for one in items(get(citation, "source_content")))
    quoted = get_text(citation, "cited_text", "content", "quote") or excerpts.strip() or None
    title = get_text(citation, "document_title", "filename", "file_name", "title")
    return present({"title": title, "text": quoted}) | origin_of(citation)


_READERS: list[tuple[tuple[str, ...], Callable[[Reply, Block, Any], None]]] = [
    (("generated_response_part", "retrieved_references"), _knowledge_base),
    (("document_index", "search_result_index", "location"), _counted),
    (("start",), _cohere),
    (("google_ai_metadata",), _langchain_grounding),
    (("url", "url_citation", "file_id", "file_citation", "document_uri", "file_name", "cited_text", "title"), _named),
]
