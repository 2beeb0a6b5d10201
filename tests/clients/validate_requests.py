"""Has openapi-core read each request against its document.

Usage: validate_requests.py FILE

FILE lists the requests, each with the arguments that it was made from. It prints how
many it has checked.
"""

import json
import re
import sys
from functools import cache
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from openapi_core import Config, OpenAPI
from openapi_core.testing import MockRequest
from werkzeug.datastructures import MultiDict

LEFT_OUT = [
    # openapi-core reads no version 2.0, no mapping by name and no object in a header.
    "examples/2.0/",
    "/mapping-of-schema-names",
    "circular-paths.json PUT",
    # It reads neither these styles nor an exploded object.
    "parameters-style.json .*/(cookies|form-data|label|matrix)",
    r"parameters-style.json .*/query(/form|/spaceDelimited)?\?",
    # It does not give the parts of these forms their types.
    "file-uploads.json POST .*/multipart-formdata",
    "schema-encoding-style.json PUT",
    "3.1/json/petstore.json .*/uploadImage",
    "3.1/json/readme.json POST /v2/(images|validate)",
    # No value meets these schemas, or no sample does.
    "/quirks/polymorphism",
    "schema-additional-properties.json",
    "circular-request-bodies.json POST /v2/(direct|indirect|multiple)",
    # Only the config may set its `Authorization` parameter.
    "schema-circular.json PUT /v2/circular",
]


def loosened(part):
    """Without what the config sets, and without what a sample does not keep to."""
    if isinstance(part, list):
        return [loosened(item) for item in part]
    if not isinstance(part, dict):
        return part
    return {
        "anyOf" if key == "oneOf" else key: loosened(item)
        for key, item in part.items()
        if isinstance(item, dict)
        or item == "binary"
        or key not in ("servers", "security", "format", "default")
    }


@cache
def api(path):
    document = loosened(json.loads(Path(path).read_text()))
    document["servers"] = [{"url": "http://api/v2"}]
    return OpenAPI.from_dict(document, config=Config(spec_validator_cls=None))


def file_name(content):
    return "note.txt" if content == b"hello" else content.decode()


def problem(sent):
    method, target = sent["line"].split(" ")
    url, headers = urlsplit(target), sent["headers"]
    cookies = parse_qsl(headers.get("cookie", ""), separator="; ")
    request = MockRequest(
        "http://api",
        method.lower(),
        unquote(url.path),
        args=MultiDict(parse_qsl(url.query, keep_blank_values=True)),
        headers=headers,
        cookies=MultiDict(cookies),
        data=sent["body"].encode() or None,
        content_type=headers.get("content-type", ""),
    )
    read = api(sent["document"]).unmarshal_request(request)
    if read.errors:
        return "; ".join(f"{error} {error.__cause__}" for error in read.errors)
    values = {"body": read.body}
    for place in ("cookie", "header", "query", "path"):
        values |= getattr(read.parameters, place)
    values = json.loads(json.dumps(values, default=file_name))
    for name, value in sent["arguments"].items():
        if values.get(name) != value:
            return f"{name} was {value!r}, and reads as {values.get(name)!r}"
    return None


requests = json.loads(Path(sys.argv[1]).read_text())
places = [(f"{sent['document']} {sent['line']}", sent) for sent in requests]
checked = [it for it in places if not re.search("|".join(LEFT_OUT), it[0])]
problems = [f"{place}: {why}" for place, sent in checked if (why := problem(sent))]
assert not problems, "\n".join(problems)
print(len(checked))
