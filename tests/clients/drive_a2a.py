"""A2A, through the official SDK."""

import asyncio
import uuid

import httpx
from a2a import types
from a2a.client import AgentCardResolutionError, ClientConfig, create_client
from a2a.types import TaskState
from a2a.utils import errors
from checks import KEY, URL, equal, raises
from google.protobuf.json_format import MessageToDict, ParseDict

ANSWER = "答案 is 42 exactly"


async def connect(name="test", key=KEY, **settings):
    http = httpx.AsyncClient(headers={"Authorization": f"Bearer {key}"}, timeout=60)
    return await create_client(
        f"{URL}/a2a/{name}", ClientConfig(httpx_client=http, **settings)
    )


def request(content, **ids):
    part = ParseDict(
        {"text" if isinstance(content, str) else "data": content}, types.Part()
    )
    message = types.Message(
        message_id=str(uuid.uuid4()), role=types.Role.ROLE_USER, parts=[part], **ids
    )
    return types.SendMessageRequest(message=message)


async def send(client, content, **ids):
    return [item async for item in client.send_message(request(content, **ids))]


async def main():
    streaming, blocking = await connect(), await connect(streaming=False)
    first, *updates, last = await send(streaming, "calculate")
    text = "".join(
        part.text
        for update in updates
        for part in update.artifact_update.artifact.parts
    )
    equal(
        (text, last.status_update.status.state),
        (ANSWER, TaskState.TASK_STATE_COMPLETED),
    )
    assert "Calling calculator" in str(updates)
    task = await blocking.get_task(types.GetTaskRequest(id=first.task.id))
    equal(task.artifacts[0].parts[0].text, ANSWER)

    [later] = await send(blocking, "history", context_id=task.context_id)
    equal(later.task.artifacts[0].parts[0].text, "calculate history")
    page = await blocking.list_tasks(
        types.ListTasksRequest(context_id=task.context_id, page_size=1)
    )
    rest = await blocking.list_tasks(
        types.ListTasksRequest(
            context_id=task.context_id, page_token=page.next_page_token
        )
    )
    equal(
        ([page.tasks[0].id, rest.tasks[0].id], page.total_size, rest.next_page_token),
        ([later.task.id, task.id], 2, ""),
    )

    [failed] = await send(blocking, "fail")
    equal(failed.task.status.state, TaskState.TASK_STATE_FAILED)
    assert "model_rejected" in failed.task.status.message.parts[0].text

    for decision, answer in [
        ("Approve", "Refunded"),
        ({"decision": "deny", "reason": "no"}, "Not refunded"),
    ]:
        asked = (await send(streaming, "refund"))[-1].status_update
        equal(asked.status.state, TaskState.TASK_STATE_INPUT_REQUIRED)
        with raises(errors.InvalidParamsError, "approve"):
            await send(blocking, "maybe", task_id=asked.task_id)
        [decided] = await send(blocking, decision, task_id=asked.task_id)
        equal(decided.task.artifacts[0].parts[0].text, answer)

    [slow] = await send(await connect(streaming=False, polling=True), "slow")
    watching = streaming.subscribe(types.SubscribeToTaskRequest(id=slow.task.id))
    equal((await anext(watching)).task.id, slow.task.id)
    cancelled = await blocking.cancel_task(types.CancelTaskRequest(id=slow.task.id))
    last = [item async for item in watching][-1]
    equal(
        [cancelled.status.state, last.status_update.status.state],
        [TaskState.TASK_STATE_CANCELED] * 2,
    )
    with raises(errors.TaskNotCancelableError):
        await blocking.cancel_task(types.CancelTaskRequest(id=slow.task.id))

    flow = await connect("flow", streaming=False)
    [doubled] = await send(flow, {"n": 21})
    equal(MessageToDict(doubled.task.artifacts[0].parts[0].data), {"double": 42})
    with raises(errors.TaskNotFoundError):
        await flow.get_task(types.GetTaskRequest(id=task.id))
    with raises(AgentCardResolutionError, "401"):
        await connect(key="wrong")


asyncio.run(main())
print("passed")
