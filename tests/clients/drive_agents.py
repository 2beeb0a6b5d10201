"""OpenAI's Agents SDK, on both of its APIs."""

from agents import (
    Agent,
    ModelBehaviorError,
    Runner,
    set_default_openai_api,
    set_default_openai_client,
    set_tracing_disabled,
)
from checks import KEY, URL, equal, raises
from openai import AsyncOpenAI
from pydantic import BaseModel


class Bill(BaseModel):
    total: int


# It would send its traces to OpenAI.
set_tracing_disabled(True)
set_default_openai_client(AsyncOpenAI(base_url=f"{URL}/v1", api_key=KEY))
billing = Agent(
    "billing", model="test", instructions="You are billing.", output_type=Bill
)
triage = Agent("triage", model="test", instructions="You sort.", handoffs=[billing])

for api in ["chat_completions", "responses"]:
    set_default_openai_api(api)
    result = Runner.run_sync(triage, "transfer me")
    equal((result.last_agent.name, result.final_output), ("billing", Bill(total=42)))

with raises(ModelBehaviorError, "needs approval"):
    Runner.run_sync(triage, "refund")
print("passed")
