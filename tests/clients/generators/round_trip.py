"""The generated client reads what a real server sends. It is run beside that client, with the server's URL."""

import io
import json
import os
import sys

sys.path.insert(0, os.getcwd())

from dalsegno_client import AuthenticatedClient, models
from dalsegno_client.api.files import upload_file
from dalsegno_client.api.tasks import create_task, get_trace, list_tasks, stream_events
from dalsegno_client.types import File

client = AuthenticatedClient(sys.argv[1], os.environ["KEY"])
file = upload_file.sync(client=client, body=File(io.BytesIO(b"a,b")), name="a.csv")
request = models.CreateTask(agent="demo", input_="6 * 7", files=[file.id], wait=True)
task = create_task.sync(client=client, body=request)
assert list_tasks.sync(client=client).data[0].id == task.id
assert get_trace.sync(task.id, client=client).steps

lines = stream_events.sync(task.id, client=client, last_event_id=0).splitlines()
for event in [json.loads(line[5:]) for line in lines if line.startswith("data:")]:
    name = event["type"].title().replace(".", "").replace("_", "") + "Event"
    assert not getattr(models, name).from_dict(event).additional_properties, event
assert name == "TaskCompletedEvent"
