"""A FastAPI route that streams guarded text. `write` is your async generator of an answer's deltas."""

from fastapi import FastAPI
from fastapi.responses import StreamingResponse


def create_app(retrieve, write, checker):
    app = FastAPI()

    @app.get("/ask")
    async def ask(question: str) -> StreamingResponse:
        sources = await retrieve(question)

        async def guarded():
            async with checker.astream(write(question, sources), sources=sources, question=question) as stream:
                async for text in stream:
                    yield text

        return StreamingResponse(guarded(), media_type="text/plain")

    return app
