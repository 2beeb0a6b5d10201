"""An MCP server on the official SDK. It prints its URL.

Usage: mcp_server.py [AUTHORISATION_SERVER]
"""

import socket
import sys
from typing import Annotated

import httpx
import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import Elicit, MCPServer, Resolve
from pydantic import BaseModel

listener = socket.create_server(("127.0.0.1", 0))
URL = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"


class Introspection:
    async def verify_token(self, token):
        async with httpx.AsyncClient(auth=("resource", "resource-secret")) as http:
            reply = await http.post(
                f"{sys.argv[1]}/token/introspection", data={"token": token}
            )
        about = reply.json()
        if not about["active"]:
            return None
        scopes = about["scope"].split()
        return AccessToken(
            token=token,
            client_id=about["sub"],
            scopes=scopes,
            resource=about.get("aud"),
        )


def protection():
    settings = AuthSettings(
        issuer_url=sys.argv[1],
        resource_server_url=URL,
        required_scopes=["orders"],
        validate_token_resource=True,
    )
    return {"auth": settings, "token_verifier": Introspection()}


server = MCPServer("shop", log_level="ERROR", **(protection() if sys.argv[1:] else {}))


@server.tool()
def whoami() -> str:
    return get_access_token().client_id


class Party(BaseModel):
    guests: int


def ask_party():
    return Elicit("How many guests?", Party)


@server.tool()
def book(day: str, party: Annotated[Party, Resolve(ask_party)]) -> str:
    return f"{party.guests} on {day}"


print(URL, flush=True)
config = uvicorn.Config(server.streamable_http_app(), log_level="error")
uvicorn.Server(config).run([listener])
