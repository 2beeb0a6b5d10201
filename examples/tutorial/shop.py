"""A made-up shop for the tutorial. It keeps its orders in memory.

Usage: shop.py [PORT]
"""

import json
import sys
from dataclasses import asdict, dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote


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


class Shop(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path == "/orders":
            self.reply(200, [asdict(order) for order in self.orders()])
        elif order := self.find(self.path.removeprefix("/orders/")):
            self.reply(200, asdict(order))

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if order := self.find(body["id"]):
            self.refund(order, body["amount"])

    def refund(self, order: Order, amount: float) -> None:
        left = round(order.total - order.refunded, 2)
        if amount > left:
            self.reply(422, {"error": f"only {left} is left to refund"})
        else:
            order.refunded += amount
            self.reply(200, {"id": order.id, "refunded": order.refunded})

    def customer(self) -> str:
        return unquote(self.headers.get("x-customer", ""))

    def orders(self) -> list[Order]:
        return ORDERS.get(self.customer(), [])

    def find(self, number: str) -> Order | None:
        """Answers 404 if the order is not this customer's."""
        order = next((order for order in self.orders() if order.id == number), None)
        if order is None:
            self.reply(404, {"error": "this customer has no such order"})
        return order

    def reply(self, status: int, body: object) -> None:
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8091), Shop)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
