"""What the Python clients share. Each is run with a server's URL and a key."""

import json
import sys
import time
import urllib.request

URL, KEY = sys.argv[1:3]


def native(path, body=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(
        URL + path, data, {"Authorization": f"Bearer {KEY}"}
    )
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def ended(task_id):
    """The task, once its event stream has closed."""
    request = urllib.request.Request(
        f"{URL}/v1/tasks/{task_id}/events", headers={"Authorization": f"Bearer {KEY}"}
    )
    with urllib.request.urlopen(request, timeout=60) as events:
        events.read()
    return native(f"/v1/tasks/{task_id}")


def tasks_with(text):
    return [
        task for task in native("/v1/tasks?limit=1000")["data"] if task["input"] == text
    ]


def eventually(find):
    for _ in range(3000):
        if found := find():
            return found
        time.sleep(0.02)
    raise TimeoutError


def equal(got, wanted):
    assert got == wanted, f"got {got!r}, wanted {wanted!r}"


class raises:
    def __init__(self, kind, words=""):
        self.kind, self.words = kind, words

    def __enter__(self):
        return self

    def __exit__(self, _kind, error, _trace):
        self.error = error
        assert isinstance(error, self.kind) and self.words in repr(error), (
            f"got {error!r}"
        )
        return True
