"""The MCP server, through the official SDK, with and without the handshake of older revisions."""

import asyncio

import httpx2
from checks import KEY, URL, ended, equal, raises
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client


def connect(mode, key=KEY):
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, timeout=60)
    return Client(streamable_http_client(f"{URL}/mcp", http_client=http), mode=mode)


async def check(mode, version):
    async with connect(mode) as client:
        equal(client.protocol_version, version)
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        equal(
            (list(tools), tools["flow"].input_schema["required"]),
            (["demo", "test", "flow"], ["n"]),
        )

        progress = asyncio.Queue()

        async def note(_progress, _total, message):
            await progress.put(message)

        result = await client.call_tool(
            "test", {"input": "calculate"}, progress_callback=note
        )
        equal((result.is_error, result.content[0].text), (False, "答案 is 42 exactly"))
        seen = [await progress.get() for _ in range(5)]
        equal(
            seen,
            [
                f"Task {result.meta['task_id']}",
                "Step 1",
                "Calling calculator",
                "calculator: ok",
                "Step 2",
            ],
        )
        equal(
            (await client.call_tool("flow", {"n": 21})).structured_content,
            {"double": 42},
        )

        for name, arguments, words in [
            ("test", {"input": "fail"}, "model_rejected"),
            ("test", {"input": "refund"}, "needs approval"),
            ("test", {}, "input: is missing"),
            ("flow", {"n": "x"}, "/n"),
        ]:
            result = await client.call_tool(name, arguments)
            assert result.is_error and words in result.content[0].text, result
        with raises(MCPError, "there is no"):
            await client.call_tool("nobody", {})

        slow = asyncio.create_task(
            client.call_tool("test", {"input": "slow"}, progress_callback=note)
        )
        task_id = (await progress.get()).split()[1]
        slow.cancel()
        equal((await asyncio.to_thread(ended, task_id))["status"], "cancelled")

    with raises(ExceptionGroup, "MCPError"):
        async with connect(mode, "wrong") as client:
            await client.list_tools()


asyncio.run(check("auto", "2026-07-28"))
asyncio.run(check("legacy", "2025-11-25"))
print("passed")
