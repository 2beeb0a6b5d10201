"""Chat completions and responses, through the official SDK with strict validation."""

import itertools

import openai
from checks import KEY, URL, ended, equal, eventually, native, raises, tasks_with
from pydantic import BaseModel

client = openai.OpenAI(
    base_url=f"{URL}/v1", api_key=KEY, _strict_response_validation=True
)
chat, responses = client.chat.completions, client.responses
ANSWER = "答案 is 42 exactly"
LOCATE = {
    "name": "locate",
    "description": "Where the user is.",
    "parameters": {"type": "object"},
}


class Sum(BaseModel):
    total: int


def said(text):
    return {"model": "test", "messages": [{"role": "user", "content": text}]}


def models_and_keys():
    equal([model.id for model in client.models.list()], ["demo", "test"])
    equal(client.models.retrieve("test").id, "test")
    with raises(openai.AuthenticationError) as caught:
        client.with_options(api_key="wrong").models.list()
    equal(
        (caught.error.type, caught.error.code), ("authentication_error", "unauthorized")
    )
    with raises(openai.NotFoundError, "the agents are"):
        chat.create(model="gpt-4", messages=said("hi")["messages"])


def chat_completions():
    reply = chat.create(**said("calculate"))
    equal((reply.choices[0].message.content, reply.usage.total_tokens), (ANSWER, 220))
    equal(native(f"/v1/tasks/{reply.task_id}")["usage"]["steps"], 2)
    chunks = list(
        chat.create(
            **said("calculate"), stream=True, stream_options={"include_usage": True}
        )
    )
    equal(
        "".join(chunk.choices[0].delta.content or "" for chunk in chunks[:-1]), ANSWER
    )
    equal(
        (chunks[-2].choices[0].finish_reason, chunks[-1].usage.prompt_tokens),
        ("stop", 200),
    )
    equal(
        chat.parse(**said("json"), response_format=Sum).choices[0].message.parsed,
        Sum(total=42),
    )
    with chat.stream(**said("json"), response_format=Sum) as stream:
        equal(stream.get_final_completion().choices[0].message.parsed, Sum(total=42))


def chat_functions():
    request = {**said("locate"), "tools": [{"type": "function", "function": LOCATE}]}
    with chat.stream(
        **{
            **request,
            "tools": [{"type": "function", "function": {**LOCATE, "strict": True}}],
        }
    ) as stream:
        equal(
            stream.get_final_completion()
            .choices[0]
            .message.tool_calls[0]
            .function.name,
            "locate",
        )
    first = chat.create(**request)
    asked = first.choices[0]
    result = {
        "role": "tool",
        "tool_call_id": asked.message.tool_calls[0].id,
        "content": "成都",
    }
    request["messages"] += [asked.message, result]
    for _ in range(2):
        second = chat.create(**request)
        equal(
            (asked.finish_reason, second.choices[0].message.content),
            ("tool_calls", "You are in 成都"),
        )
        equal((second.task_id, second.usage.total_tokens), (first.task_id, 110))


def chat_troubles():
    with raises(openai.APIStatusError, "424") as caught:
        chat.create(**said("fail once"))
    equal((caught.error.code, len(tasks_with("fail once"))), ("model_rejected", 1))
    with raises(openai.APIError, "refused"):
        list(chat.create(**said("fail"), stream=True))
    waiting = chat.create(**said("refund"))
    assert "`refund` needs approval" in waiting.choices[0].message.content
    equal(waiting.required_actions[0]["arguments"], {"amount": 5})
    for name, value in [("n", 2), ("logprobs", True), ("tool_choice", "required")]:
        with raises(openai.BadRequestError) as caught:
            chat.create(**said("hi"), **{name: value})
        equal(caught.error.param, name)


def responses_and_history():
    first = responses.create(model="test", input="calculate")
    equal(
        (first.status, first.output_text, first.usage.total_tokens),
        ("completed", ANSWER, 220),
    )
    equal(responses.retrieve(first.id), first)
    for _ in range(2):
        later = responses.create(
            model="test", input="history", previous_response_id=first.id
        )
        equal(
            (later.output_text, later.previous_response_id),
            ("calculate history", first.id),
        )
    equal(
        responses.parse(model="test", input="json", text_format=Sum).output_parsed,
        Sum(total=42),
    )
    with responses.stream(model="test", input="calculate") as stream:
        equal(
            "".join(
                event.delta
                for event in stream
                if event.type == "response.output_text.delta"
            ),
            ANSWER,
        )
        equal(stream.get_final_response().output_text, ANSWER)


def responses_resume():
    for text in ["calculate", "stumble"]:
        live = list(
            responses.create(model="test", input=text, background=True, stream=True)
        )
        response_id = live[0].response.id
        kept = [
            event
            for event in live
            if text == "calculate" or event.sequence_number > 1000
        ]
        assert len(kept) > 5
        for position, event in enumerate(kept):
            rest = responses.retrieve(
                response_id, stream=True, starting_after=event.sequence_number
            )
            equal(list(rest), kept[position + 1 :])
    with responses.stream(response_id=response_id) as stream:
        equal(stream.get_final_response().output_text, ANSWER)


def responses_functions():
    tools = [{"type": "function", **LOCATE}]
    *_, done = responses.create(model="test", input="locate", tools=tools, stream=True)
    first = done.response
    output = {
        "type": "function_call_output",
        "call_id": first.output[0].call_id,
        "output": "成都",
    }
    second = responses.create(
        model="test", input=[output], tools=tools, previous_response_id=first.id
    )
    equal((second.output_text, second.task_id), ("You are in 成都", first.task_id))
    equal(responses.retrieve(first.id).output, first.output)
    equal(responses.retrieve(second.id).output_text, second.output_text)


def responses_troubles():
    failed = responses.create(model="test", input="fail")
    equal(
        (failed.status, failed.error.message.split(":")[0]),
        ("failed", "model_rejected"),
    )
    slow = responses.create(model="test", input="slow", background=True)
    begun = itertools.islice(responses.retrieve(slow.id, stream=True), 5)
    equal([event.type for event in begun][-1], "response.output_text.delta")
    equal(
        (responses.retrieve(slow.id).status, responses.cancel(slow.id).status),
        ("in_progress", "cancelled"),
    )

    # Its reason is not in OpenAI's list, which only the strict mode holds against it.
    usual = openai.OpenAI(base_url=f"{URL}/v1", api_key=KEY).responses
    waiting = usual.create(model="test", input="refund", background=True)
    waiting = eventually(
        lambda: (now := usual.retrieve(waiting.id)).status == "incomplete" and now
    )
    equal(waiting.incomplete_details.reason, "action_required")
    native(
        f"/v1/tasks/{waiting.task_id}/actions/{waiting.required_actions[0]['id']}",
        {"decision": "approve"},
    )
    ended(waiting.task_id)
    equal(responses.retrieve(waiting.id).output_text, "Refunded")


for check in [
    models_and_keys,
    chat_completions,
    chat_functions,
    chat_troubles,
    responses_and_history,
    responses_resume,
    responses_functions,
    responses_troubles,
]:
    check()
print("passed")
