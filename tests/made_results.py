"""Results written by hand, for tests of what reads them."""

from citetrace import Failure, Result

STAMP = {"name": "made", "hash": "0" * 12, "model": "none", "revision": None, "threshold": 0.3, "claim_threshold": 0.3}
# A claim's verdict, then those of its citations.
SENTENCES = {
    "ok": ("ok", "ok"),
    "bad": ("suspect", "suspect"),
    "wrong": ("wrong_source", "wrong_source"),
    "partly": ("suspect", "ok"),
    "padded": ("ok", "ok", "suspect"),
    "uncited": ("ok",),
    "invented": ("suspect",),
    "unread": ("unchecked", "unchecked"),
}
RISKS = {"ok": 0.1, "suspect": 0.6, "wrong_source": 0.9, "unchecked": None}


def result(name, kinds, *, words="The house stands", **fields):
    """Make a result with a sentence for each of `kinds`; or one that is "abstained", "empty" or an "error"."""
    if kinds == "error":
        return Failure(id=name, error="line 1: missing field 'answer'", **fields)
    answer, marked, citations, claims = "", "", [], []
    for number, kind in enumerate(kind for kind in kinds.split() if kind in SENTENCES):
        verdict, *cited = SENTENCES[kind]
        text = f"{words} {number}"
        span = {"start": len(answer), "end": len(answer) + len(text), "text": text}
        claims.append(span | {"cited": bool(cited), "verdict": verdict, "risk": RISKS[verdict]})
        answer, marked = answer + text, marked + text
        for source, own in enumerate(cited, start=1):
            at = len(answer)
            place = {"start": at + 2, "end": at + 3, "marker": {"start": at + 1, "end": at + 4}, "claim": number}
            evidence = {"source": str(source), "start": 0, "end": 10}
            citations.append(place | {"source": str(source), "verdict": own, "risk": RISKS[own], "evidence": evidence})
            citations[-1] |= {"wrong_source": {"better_source": "2"}, "unchecked": {"reason": "too_long"}}.get(own, {})
            answer, marked = f"{answer} [{source}]", f"{marked} [{source}]{'*' * (own != 'ok')}"
        answer, marked = f"{answer}. ", f"{marked}. "
    if kinds == "abstained":
        answer = marked = "I don't know."
    if "question" in fields:
        fields |= {"answer": answer, "sources": [{"id": "1", "text": "The house."}, {"id": "2", "text": "The river."}]}
    data = {"id": name, "detector": STAMP, "citations": citations, "claims": claims, "marked": marked, "warnings": []}
    status = "abstained" if kinds == "abstained" else Result(**data).status
    return Result(**data | fields, status=status)


def run(*stretches, **fields):
    """Make results with ids q0, q1 and so on, from counts and kinds: run(3, "ok bad", 2, "abstained")."""
    kinds = [kind for times, kind in zip(stretches[::2], stretches[1::2], strict=True) for _ in range(times)]
    made = {kind: result("", kind, **fields) for kind in set(kinds) - {"lost"}}
    return [made[kind].model_copy(update={"id": f"q{n}"}) for n, kind in enumerate(kinds) if kind != "lost"]


def stored(path, results):
    path.write_text("".join(f"{one.to_json()}\n" for one in results), encoding="utf-8")
    return path
