"""Verifies deliveries as a receiver would, and checks that a changed body would not pass."""

import json
import sys

from standardwebhooks import Webhook, WebhookVerificationError

webhook = Webhook(sys.argv[1])
for delivery in json.loads(sys.argv[2]):
    event = webhook.verify(delivery["body"], delivery["headers"])
    print(event["type"], event["data"]["output"])
    try:
        webhook.verify(delivery["body"] + " ", delivery["headers"])
    except WebhookVerificationError:
        continue
    sys.exit("a changed body was accepted")
