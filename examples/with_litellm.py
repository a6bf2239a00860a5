"""A LiteLLM guardrail that asks the citetrace server at $CITETRACE_URL, for requests with `metadata.sources`.

    guardrails:
      - guardrail_name: citetrace
        litellm_params: {guardrail: with_litellm.CitationGuard, mode: post_call, default_on: true}

It guards a reply's first choice.
"""

import os

from litellm.integrations.custom_guardrail import CustomGuardrail
from litellm.types.utils import ModelResponseStream

from citetrace import Client


class CitationGuard(CustomGuardrail):
    def __init__(self, **settings):
        super().__init__(**settings)
        self.checker = Client(os.environ["CITETRACE_URL"])

    async def async_post_call_success_hook(self, data, user_api_key_dict, response):
        if (sources := data.get("metadata", {}).get("sources")) and (message := response.choices[0].message).content:
            result = await self.checker.acheck(question=data["messages"], sources=sources, answer=message.content)
            message.content = result.text(on_flag="drop")
        return response

    async def async_post_call_streaming_iterator_hook(self, user_api_key_dict, response, request_data):
        if not (sources := request_data.get("metadata", {}).get("sources")):
            async for chunk in response:
                yield chunk
            return
        rest = []  # tool calls, the finish reason and usage follow the text

        async def deltas():
            async for chunk in response:
                for choice in chunk.choices[:1]:
                    yield choice.delta.content
                    choice.delta.content = None
                rest.append(chunk)

        guarded = self.checker.astream(deltas(), sources=sources, question=request_data["messages"], on_flag="drop")
        async with guarded:
            async for text in guarded:
                yield ModelResponseStream(id=rest[0].id, model=rest[0].model, choices=[{"delta": {"content": text}}])
        for chunk in rest:
            yield chunk
