"""LangChain, which forces a call to get a structured answer."""

from checks import KEY, URL, equal, native
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from pydantic import BaseModel


class Answer(BaseModel):
    """The total."""

    total: int


def locate() -> str:
    """Where the user is."""
    located.append(True)
    return "成都"


for uses_responses in [None, True]:
    located = []
    model = ChatOpenAI(
        model="test",
        base_url=f"{URL}/v1",
        api_key=KEY,
        use_responses_api=uses_responses,
    )
    agent = create_agent(model, [locate], response_format=Answer)
    first = agent.invoke({"messages": [("user", "total please")]})
    equal((first["structured_response"], located), (Answer(total=42), [True]))
    second = agent.invoke({"messages": [*first["messages"], ("user", "again")]})
    equal(second["structured_response"], Answer(total=42))
    extractor = model.with_structured_output(Answer, method="function_calling")
    equal(extractor.invoke("extract it"), Answer(total=42))

equal(native("/v1/actions")["data"], [])
print("passed")
