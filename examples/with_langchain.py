"""A LangChain chain that streams guarded text under "answer", and ends with the result under "citetrace"."""

from operator import itemgetter

from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnablePassthrough

PROMPT = ChatPromptTemplate.from_template("{passages}\n\nAnswer, and cite as in [1].\n\nQuestion: {question}")


def numbered(inputs):
    return "\n".join(f"[{number}] {one.page_content}" for number, one in enumerate(inputs["context"], start=1))


def guarded_chain(retriever, llm, checker):
    answer = {"passages": numbered, "question": itemgetter("question")} | PROMPT | llm
    chain = RunnablePassthrough.assign(context=itemgetter("question") | retriever).assign(answer=answer)
    return chain | checker.as_runnable(on_flag="drop")
