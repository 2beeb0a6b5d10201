"""The thinnest FastAPI server over LangGraph, with a checkpoint in SQLite for each step."""

import ast
import json
import operator
import os
import tomllib
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import aiohttp
import uvicorn
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from langchain.agents import create_agent
from langchain_core.tools import BaseTool, StructuredTool, tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from openai import DefaultAioHttpClient
from pydantic import SecretStr

OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


def evaluate(node: ast.expr) -> float:
    if isinstance(node, ast.BinOp):
        return OPERATORS[type(node.op)](evaluate(node.left), evaluate(node.right))
    return float(ast.literal_eval(node))


@tool
async def calculator(expression: str) -> dict[str, float]:
    """Evaluate an arithmetic expression."""
    return {"result": evaluate(ast.parse(expression, mode="eval").body)}


def http_tool(name: str, spec: dict[str, Any], http: aiohttp.ClientSession) -> BaseTool:
    async def get(**arguments: str) -> str:
        async with http.get(spec["url"], params=arguments) as response:
            return await response.text()

    return StructuredTool(
        name=name,
        description=spec["description"],
        args_schema=spec["parameters"],
        coroutine=get,
    )


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    config = tomllib.loads(Path("dalsegno.toml").read_text())
    # This transport is faster than the SDK's default one.
    model = ChatOpenAI(
        model="bench",
        base_url=os.environ["MODEL_URL"],
        api_key=SecretStr("unused"),
        stream_usage=True,
        http_async_client=DefaultAioHttpClient(),
    )
    async with (
        AsyncSqliteSaver.from_conn_string(os.environ["DATABASE"]) as saver,
        aiohttp.ClientSession() as http,
    ):
        await saver.setup()
        specs = config.get("tools", {})
        tools = [http_tool(name, spec, http) for name, spec in specs.items()]
        app.state.graph = create_agent(
            model,
            tools or [calculator],
            system_prompt=config["agents"]["bench"]["instructions"],
            checkpointer=saver,
        )
        yield


app = FastAPI(lifespan=lifespan)


def event(name: str, **data: str) -> str:
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"


async def run(text: str, thread_id: str) -> AsyncIterator[str]:
    output = ""
    yield event("task.started", id=thread_id)
    config = {"configurable": {"thread_id": thread_id}}
    async for message, _ in app.state.graph.astream(
        {"messages": [("user", text)]}, config, stream_mode="messages"
    ):
        if message.type == "tool":
            yield event("tool.completed", content=message.content)
        elif message.content:
            output += message.content
            yield event("model.delta", text=message.content)
    yield event("task.completed", output=output)


@app.post("/v1/tasks")
async def submit(body: dict[str, Any]) -> StreamingResponse:
    events = run(body["input"], body["thread_id"] or str(uuid.uuid4()))
    return StreamingResponse(events, media_type="text/event-stream")


if __name__ == "__main__":
    uvicorn.run(
        app,
        port=int(os.environ["PORT"]),
        log_level="warning",
        backlog=4096,
        timeout_keep_alive=120,
    )
