"""A made-up shop, with the API of openapi.yaml and a chat page.

Usage: shop.py [PORT]

DALSEGNO_URL and DALSEGNO_KEY say how to reach dalsegno. The shop's own tokens last
SHOP_TOKEN_SECONDS.
"""

import json
import os
import secrets
import sys
import time
from dataclasses import asdict, dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote
from urllib.request import Request, urlopen

DALSEGNO_URL = os.environ.get("DALSEGNO_URL", "http://127.0.0.1:8080")
TOKEN_SECONDS = float(os.environ.get("SHOP_TOKEN_SECONDS", "60"))
PAGES = {"/": ("chat.html", "text/html"), "/chat.js": ("chat.js", "text/javascript")}


@dataclass
class Order:
    id: str
    item: str
    status: str
    total: float
    refunded: float = 0


ORDERS = {
    "alice": [
        Order("1041", "Tea cup", "delivered", 18.5),
        Order("1042", "Espresso machine", "delivered", 349),
    ],
    "张伟": [
        Order("2001", "机械键盘", "shipped", 399),
        Order("2002", "数据线", "delivered", 29),
    ],
}
# Each token's customer, and when it expires.
TOKENS: dict[str, tuple[str, float]] = {}

Reply = tuple[int, object]


def sign_in(customer: str) -> Reply:
    """A real shop checks its own login first. It needs nothing else for the chat."""
    request = Request(
        f"{DALSEGNO_URL}/v1/users/{quote(customer, safe='')}/tokens",
        json.dumps({"agents": ["support"]}).encode(),
        {"authorization": f"Bearer {os.environ.get('DALSEGNO_KEY', '')}"},
    )
    with urlopen(request) as response:
        chat_token = json.load(response)["token"]
    shop_token = secrets.token_urlsafe()
    TOKENS[shop_token] = customer, time.time() + TOKEN_SECONDS
    return 200, {"url": DALSEGNO_URL, "chat": chat_token, "shop": shop_token}


def refund(order: Order, amount: float) -> Reply:
    left = round(order.total - order.refunded, 2)
    if amount > left:
        return 422, {"error": f"only {left} is left to refund"}
    order.refunded += amount
    return 200, {"id": order.id, "refunded": order.refunded}


def serve(customer: str, route: list[str], body: dict[str, Any]) -> Reply:
    orders = {order.id: order for order in ORDERS.get(customer, [])}
    match route:
        case ["GET", "orders"]:
            return 200, [asdict(order) for order in orders.values()]
        case ["GET", "orders", number] if number in orders:
            return 200, asdict(orders[number])
        case ["POST", "orders", number, "refunds"] if number in orders:
            return refund(orders[number], body["amount"])
        case ["POST", "emails"]:
            print(f"To {customer}: {body['subject']}\n{body['text']}")
            return 200, {"sent_to": customer}
    return 404, {"error": "this customer has no such order"}


class Shop(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if page := PAGES.get(self.path.split("?")[0]):
            self.reply(200, page[1], Path(__file__).with_name(page[0]).read_bytes())
        else:
            self.do_POST()

    def do_POST(self) -> None:
        body = json.loads(
            self.rfile.read(int(self.headers["content-length"] or 0)) or "{}"
        )
        token = self.headers.get("authorization", "").removeprefix("Bearer ")
        customer, expiry = TOKENS.get(token, ("", 0))
        if self.path == "/sessions":
            status, result = sign_in(body["customer"])
        elif time.time() > expiry:
            status, result = 401, {"error": "the token has expired"}
        else:
            route = [self.command, *self.path.split("/")[1:]]
            status, result = serve(customer, route, body)
        self.reply(status, "application/json", json.dumps(result).encode())

    def reply(self, status: int, media_type: str, content: bytes) -> None:
        self.send_response(status)
        self.send_header("content-type", f"{media_type}; charset=utf-8")
        self.end_headers()
        self.wfile.write(content)


if __name__ == "__main__":
    port = int(sys.argv[1]) if sys.argv[1:] else 8091
    server = ThreadingHTTPServer(("127.0.0.1", port), Shop)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
